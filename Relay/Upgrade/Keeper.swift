import Basics
import CSystem
import Glibc
import Net

/// What the relay's first process does for as long as the relay runs, even when a later one serves.
///
/// Whoever started the relay knows it by that process: systemd, a container's runtime, a shell. If it ended they would
/// end the rest. So it stays, passes orders to whichever process serves, and ends when that one does.
final class Keeper {
    /// Commands that wait for the outcome of an upgrade.
    private static let callerLimit = 16

    private let link: Link
    private let loop: EventLoop
    private let onEnd: (Failure?) -> Void
    private var callers: [(link: Link, hasAsked: Bool)] = []
    private var hasStoppedAsAsked = false
    private var isReaping = false

    /// The process that serves has the other end of `link`, and hands it on in an upgrade.
    init(link: Link, loop: EventLoop, onEnd: @escaping (Failure?) -> Void) throws(Failure) {
        self.link = link
        self.loop = loop
        self.onEnd = onEnd
        try link.watch(on: loop) { self.receive($0) }
        try loop.onSignal(SIGCHLD) { self.reap() }
        // Without it the relay still serves, and SIGUSR2 still upgrades it.
        let door = dyad_abstract_socket(UpgradeCommand.socketName(of: getpid()), true)
        if door >= 0 { try loop.watch(door, for: .read) { _ in self.admitCaller(at: door) } }
    }

    func pass(_ order: Link.Word) { link.send(order) }

    /// Call it when this process has stopped serving. Until then its children are the upgrader's to wait for.
    func beginReaping() {
        isReaping = true
        reap()
    }

    private func reap() {
        guard isReaping else { return }
        var reaped: pid_t
        repeat { reaped = waitpid(-1, nil, WNOHANG) } while reaped > 0
    }

    private func receive(_ message: Link.Message?) {
        guard let message else {
            let crash = Failure(
                .failed, .upgrade, "the process that served since the upgrade has ended, and its blobs are lost",
                remedy: "start the relay again")
            return onEnd(hasStoppedAsAsked ? nil : crash)
        }
        if message.word == .stopped { hasStoppedAsAsked = true }
        guard [.upgraded, .unchanged, .failed].contains(message.word) else { return }
        for caller in callers where caller.hasAsked {
            caller.link.send(message.word, message.body)
            caller.link.close()
        }
        callers.removeAll(where: \.hasAsked)
    }

    /// An abstract socket has no permissions, so this allows just those who could send a signal.
    private func admitCaller(at door: Int32) {
        let socket = dyad_accept(door)
        guard socket >= 0 else {
            // Descriptors may have run out. The door stays readable, and the loop would spin.
            loop.modify(door, to: [])
            loop.after(.milliseconds(100)) { self.loop.modify(door, to: .read) }
            return
        }
        let caller = Link(socket: socket)
        var user = uid_t.max
        guard dyad_peer_user(socket, &user) == 0, user == 0 || user == geteuid(), callers.count < Self.callerLimit
        else {
            return
        }
        let watching: Void? = try? caller.watch(on: loop) { [self] in hear($0, from: caller) }
        if watching != nil { callers.append((caller, false)) }
    }

    private func hear(_ message: Link.Message?, from caller: Link) {
        callers.removeAll { $0.link === caller }
        guard let word = message?.word, word == .upgrade || word == .upgradeIfChanged else { return caller.close() }
        callers.append((caller, true))
        pass(word)
    }
}
