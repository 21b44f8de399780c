import Basics
import Pair
import Services
import Wire

/// What a daemon's owner does that takes several steps. Each lets the world run meanwhile.
extension SimulatedNode {
    @discardableResult
    package func leave(_ text: String) throws -> MessageID {
        try act { try $0.send([Bytes(text.utf8)], to: $0.peerID(), asLetters: true)[0] }
    }

    package func createSendKey(_ name: String = "key") throws -> SendKey {
        try act { try $0.createSendKey(name, relays: world.relays.map(\.address)) }
    }

    /// The last that a daemon does for its letters, at a stop or when its vault is closed.
    package func finishLetters() {
        try? act { device in
            device.leaveUnread()
            device.putLettersBack()
        }
        world.run(for: .seconds(3)) { device?.isLeavingLetters != true }
    }

    /// An orderly stop.
    package func stop() {
        finishLetters()
        kill()
    }

    /// A whole move, for a world without faults. It does not wait for messages that are on their way.
    package func move(to new: SimulatedNode) throws {
        let code = try new.awaitMove()
        try act(on: MoveService.self) { try $0.startMove(pairingCode: code) }
        world.run(for: .minutes(1)) { move?.sas != nil && move?.sas == new.move?.sas }
        guard let sas = move?.sas else { throw Violation("the move did not begin") }
        for node in [self, new] { try node.act(on: MoveService.self) { try $0.confirmMove(sas: sas) } }
        try act(on: MoveService.self) { try $0.resumeMove(force: true) }
        let hasEnded = world.run(for: .minutes(1)) { move?.phase == .done && new.move?.phase == .done }
        guard hasEnded else { throw Violation("the move did not end") }
        // The new device repeats its last record until the old one has answered.
        world.run(for: .seconds(1))
        kill()
    }
}
