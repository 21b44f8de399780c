import Basics
import Pair
import Primitives
import Simulation
import Testing
import Wire

@Suite struct ReconnectionTests {
    @Test(arguments: hybridChoices, ["i", "j", "ij", "ji", "ii", "jj", "iji", "jij"])
    func everyOrderOfRestartsReconnects(hybrid: Bool, order: String) throws {
        let pair = try Pair(hybrid: hybrid)
        for gap in [0, 15, 35, 55, 2000] {
            for side in order {
                try (side == "i" ? pair.inviter : pair.joiner).start()
                pair.world.run(for: .milliseconds(gap))
            }
            #expect(try pair.converses(within: .seconds(3)))
        }
        #expect(pair.inviter.alarms.isEmpty && pair.joiner.alarms.isEmpty)
    }

    @Test(arguments: [true, false])
    func aStrangerWithThePairKeyIsRefused(posingAsInviter: Bool) throws {
        let pair = try Pair()
        let (robbed, victim) = pair.sides(inviterFirst: posingAsInviter)
        var stolen = try Pairings(robbed.disk)
        stolen.identity = X25519(entropy: pair.world.entropy)
        stolen.removeContactsLetterboxes()
        robbed.kill()
        let stranger = try pair.world.addNode(disk: stolen.encoded)
        try stranger.send("trust me")
        try victim.send("secret")
        pair.world.run(for: .minutes(2))
        #expect(victim.alarms == [.wrongIdentity] && victim.unread.isEmpty && stranger.unread.isEmpty)

        stranger.kill()
        try robbed.start()
        #expect(pair.world.run(for: .minutes(1)) { robbed.unread == ["secret"] })
    }

    @Test(.enabled(if: MLKEM.isAvailable), arguments: [true, false])
    func aHybridPairRefusesAClassicalHandshake(fromInviter: Bool) throws {
        let pair = try Pair(hybrid: true)
        let (weakened, other) = pair.sides(inviterFirst: fromInviter)
        var altered = try Pairings(weakened.disk)
        altered.contacts[0].suite = .classical
        altered.removeContactsLetterboxes()
        weakened.disk = altered.encoded
        try weakened.start()
        #expect(try !pair.converses(within: .minutes(1)))
        #expect(other.alarms == [.suiteDowngrade])
    }

    @Test(.enabled(if: MLKEM.isAvailable), arguments: [true, false])
    func aHybridPairWaitsOnADeviceThatLostMLKEM(onInviter: Bool) throws {
        let pair = try Pair(hybrid: true)
        let (lacking, _) = pair.sides(inviterFirst: onInviter)
        lacking.canRunHybrid = false
        try lacking.start()
        #expect(try !pair.converses(within: .minutes(1)))
        #expect(lacking.status?.connection == .unsupported)
    }

    @Test func forgedReplayedAndReflectedFramesChangeNothing() throws {
        let pair = try Pair()
        var recorded: [World.Transit] = []
        pair.world.observe = { recorded.append($0) }
        try pair.inviter.start()
        #expect(try pair.converses())
        try pair.joiner.send("once")
        pair.world.run(for: .seconds(2))
        let (frames, disks) = (recorded, [pair.inviter.disk, pair.joiner.disk])
        let mailboxes = Set(frames.map(\.mailbox))
        let key = try #require(pair.inviter.contact?.pairKey)
        recorded = []

        for frame in frames {
            var forged = frame.blob
            forged[pair.world.entropy.below(forged.count)] ^= 1
            var variants = [frame.blob, forged]
            // Someone with the pair key gets through the envelope, and no further.
            if let envelope = pair.inviter.envelope(frame), envelope.kind == .ratchet {
                var payload = envelope.payload
                payload[payload.count - 1] ^= 1
                for role in [Role.inviter, .joiner] {
                    for mailbox in mailboxes {
                        variants += [envelope, Envelope(.ratchet, payload)].map {
                            $0.sealed(to: role, queue: mailbox.queue, psk: key, entropy: pair.world.entropy)
                        }
                    }
                }
            }
            for mailbox in mailboxes { for blob in variants { pair.world.inject(blob, into: mailbox) } }
        }
        pair.world.run(for: .seconds(5))
        #expect(frames.count > 8 && recorded.isEmpty, "neither side had anything to say")
        #expect(
            pair.inviter.unread == ["once"] && pair.joiner.unread.isEmpty
                && disks == [pair.inviter.disk, pair.joiner.disk])
        #expect(try pair.converses() && pair.inviter.alarms.isEmpty && pair.joiner.alarms.isEmpty)
    }

    @Test func handshakesFromEarlierRunsCannotCostAWorkingSession() throws {
        let pair = try Pair()
        var recorded: [World.Transit] = []
        pair.world.observe = { recorded.append($0) }
        for node in Array(repeating: [pair.inviter, pair.joiner], count: 6).joined() {
            try node.start()
            pair.world.run(for: .seconds(1))
        }
        for frame in recorded {
            pair.world.inject(frame.blob, into: frame.mailbox)
            #expect(try pair.converses(within: .milliseconds(50)))
        }
        #expect(pair.inviter.alarms.isEmpty && pair.joiner.alarms.isEmpty)
    }

    @Test func aResetThatIsReplayedDuringEveryHandshakeIsServedByTheSecond() throws {
        let pair = try Pair()
        var resets: [World.Transit] = []
        pair.world.observe = { if $0.node.envelope($0)?.kind == .reset { resets.append($0) } }
        for _ in 0..<2 {
            try pair.inviter.start()
            pair.world.run(for: .seconds(1))
        }
        var handshakes = 0
        pair.world.observe = {
            guard let payload = $0.node.envelope($0)?.payload, case .first = try? HandshakeFrame(payload).step else {
                return
            }
            handshakes += 1
            pair.world.inject(resets[0].blob, into: resets[0].mailbox)
        }
        try pair.joiner.start()
        pair.world.run(for: .seconds(10))
        #expect(try handshakes == 2 && pair.converses())
    }

    @Test func anOldFrameOnTodaysQueueGetsNoAnswer() throws {
        let pair = try Pair()
        var recorded: [World.Transit] = []
        pair.world.observe = { recorded.append($0) }
        try pair.inviter.start()
        pair.world.run(for: .days(3))
        let old = exchange(&recorded, with: [])
        for node in [pair.inviter, pair.joiner] { try node.start() }
        pair.world.run(for: .seconds(5))
        for mailbox in Set(exchange(&recorded, with: []).map(\.mailbox)) {
            for frame in old { pair.world.inject(frame.blob, into: mailbox) }
        }
        pair.world.run(for: .seconds(5))
        #expect(!old.isEmpty && recorded.isEmpty)
    }

    @Test func aRelayThatReplaysHandshakesCannotBlockAnotherRelay() throws {
        let pair = try Pair(relays: 2)
        var old: [World.Transit] = []
        pair.world.observe = {
            if $0.node === pair.joiner, $0.mailbox.relay == pair.world.relays[0].address { old.append($0) }
        }
        for _ in 0..<12 {
            try pair.joiner.start()
            pair.world.run(for: .seconds(1))
        }
        pair.world.observe = { [old] in
            if $0.node === pair.inviter, $0.mailbox.relay == pair.world.relays[1].address {
                for frame in old { pair.world.inject(frame.blob, into: frame.mailbox) }
            }
        }
        try pair.joiner.start()
        #expect(try pair.converses())
    }

    @Test(arguments: hybridChoices)
    func theRelaySeesOnlyBucketSizes(hybrid: Bool) throws {
        let world = try World(seed: 3)
        let (inviter, joiner) = (try world.addNode(hybrid: hybrid), try world.addNode(hybrid: hybrid))
        var blobs: [Bytes] = []
        world.observe = { blobs.append($0.blob) }
        try joiner.join(inviter.invite())
        world.run(for: .seconds(1))
        for size in [0, 1, 100, 150, 200, 900, 1000, 5000, 70000, Limits.messageSize] {
            try joiner.send(String(repeating: "x", count: size))
            world.run(for: .seconds(1))
            #expect(try inviter.read().map(\.body.count) == [size])
        }
        #expect(
            blobs.allSatisfy { $0.count == 288 || $0.count == 1056 || ($0.count % 4096 == 32 && $0.count <= 256 << 10) }
        )
        #expect(Set(blobs.map { $0.prefix(16) }).count == blobs.count)
    }
}
