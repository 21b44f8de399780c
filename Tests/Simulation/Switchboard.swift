import Basics
import Pair
import Primitives
import Services
import Wire

/// The queues of short codes in a `World`, on its relay and its local network alike.
package final class Switchboard {
    package struct Post {
        package let blob: Bytes
        package let channel: ShortChannel
        package let recipient: Role
        package unowned let sender: Speaker

        package var queue: Bytes { channel.queue(to: recipient) }
        package var frame: ShortFrame? { channel.frame(in: blob, as: recipient) }
    }

    /// One delay for each copy that arrives.
    package var network: (Post) -> [Duration] = { _ in [.milliseconds(10)] }
    /// All that was ever posted, which is what a relay sees.
    package private(set) var posts: [Post] = []

    package let world: World
    private var speakers: [Speaker] = []
    private var waiting: [Post] = []

    package init(seed: UInt64) throws { world = try World(seed: seed) }

    package var relay: RelayAddress { world.relays[0].address }
    package var authorities: [String] { [relay.authority, RelayAddress.local.authority] }

    package func addSpeaker() throws -> Speaker {
        let speaker = Speaker(try world.addNode(), switchboard: self)
        speakers.append(speaker)
        return speaker
    }

    /// Puts it in its queue, as a relay's operator could at any time.
    package func inject(_ post: Post) {
        waiting.append(post)
        serve()
    }

    /// As when a relay restarts.
    package func forget() { waiting = [] }

    func carry(_ post: Post) {
        posts.append(post)
        for delay in network(post) { world.after(delay) { [unowned self] in inject(post) } }
    }

    /// A blob goes to any one of those who poll its queue.
    func serve() {
        for post in exchange(&waiting, with: []) {
            let readers = speakers.flatMap { speaker in
                speaker.listening.filter { $0.channel == post.channel && $0.user.role == post.recipient }
                    .map { (speaker, $0.user) }
            }
            guard !readers.isEmpty else {
                waiting.append(post)
                continue
            }
            let (speaker, user) = world.entropy.pick(readers)
            try? speaker.node.act(on: ShortCodeService.self) { $0.receive(post.blob, on: post.channel, for: user) }
        }
    }
}

/// A node that offers or asks for short codes, and joins with the pairing code that it gets.
package final class Speaker {
    package let node: SimulatedNode
    package private(set) var outcomes: [Result<PairingCode, ShortCodeFailure>] = []
    package private(set) var listening: [(channel: ShortChannel, user: ShortCodeService.User)] = []
    private unowned let switchboard: Switchboard

    init(_ node: SimulatedNode, switchboard: Switchboard) {
        self.node = node
        self.switchboard = switchboard
        let entropy = switchboard.world.entropy
        node.install { ShortCodeService($0, tries: ShortCodeTries(entropy: entropy)) }
        node.afterTurn.append { [unowned self] in serveEvents() }
    }

    package var failures: [ShortCodeFailure] {
        outcomes.compactMap { if case .failure(let failure) = $0 { failure } else { nil } }
    }

    package var hasPairingCode: Bool { outcomes.count > failures.count }

    /// The different confirmations that it has posted. Each is one guess for whoever answered it.
    package var confirmations: Set<Bytes> {
        Set(
            switchboard.posts.filter { $0.sender === self }.compactMap { post in
                if case .third(_, let confirmation)? = post.frame?.step { confirmation } else { nil }
            })
    }

    @discardableResult
    package func offer(_ code: ShortCode, relay: RelayAddress? = nil, flags: PairingCode.Flags = []) throws
        -> PairingCode
    {
        let life = ShortCode.defaultLife
        let (invitation, device) = try node.act { device in
            let invitation = try device.invite(
                SimulatedNode.peer, relays: [relay ?? switchboard.relay], flags: flags,
                life: life + ShortCode.extraLife,
                isShort: true)
            return (invitation, device)
        }
        let channels = try node.act(on: ShortCodeService.self) {
            $0.offer(code, for: invitation, of: device, authorities: switchboard.authorities, life: life)
        }
        listening += channels.map { ($0, .offer(nameplate: code.nameplate)) }
        switchboard.serve()
        return invitation.pairingCode
    }

    /// By default through the relay alone. `seeing` is for a relay that it cannot verify.
    package func request(_ code: ShortCode, through authorities: [String]? = nil, seeing keys: [Bytes] = []) throws {
        try node.act(on: ShortCodeService.self) { service in
            let (id, channels) = try service.request(
                code, for: .pair, name: SimulatedNode.peer, authorities: authorities ?? [switchboard.relay.authority])
            for key in keys { service.sawKey(key, on: channels[0], for: id) }
            listening += channels.map { ($0, .request(id)) }
        }
    }

    package func restart() throws {
        listening = []
        try node.start()
    }

    private func serveEvents() {
        for event in node[ShortCodeService.self]?.takeEvents() ?? [] {
            switch event {
            case .post(let blob, let channel, let user):
                switchboard.carry(.init(blob: blob, channel: channel, recipient: user.role.other, sender: self))
            case .expired(let nameplate):
                listening.removeAll { $0.user == .offer(nameplate: nameplate) }
            case .finished(let id, let outcome):
                listening.removeAll { $0.user == .request(id) }
                outcomes.append(outcome)
                if case .success(let pairingCode) = outcome {
                    switchboard.world.after(.zero) { [node] in try? node.join(pairingCode) }
                }
            }
        }
    }
}

extension ShortCode {
    /// With a chosen password of 23 bits, which the programs never allow.
    package init(nameplate: UInt16, password: UInt32, relay: RelayAddress? = nil) {
        self.init(drawingFrom: FixedNumber(value: UInt64(nameplate) << 48 | UInt64(password) << 25), relay: relay)
    }
}

private struct FixedNumber: Entropy {
    let value: UInt64

    func fill(_ buffer: UnsafeMutablePointer<UInt8>, count: Int) {
        var bytes = Bytes()
        bytes.append(bigEndian: value)
        precondition(count == bytes.count)
        buffer.update(from: bytes, count: count)
    }
}
