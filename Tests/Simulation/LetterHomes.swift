import Basics
import Pair
import Wire

/// Two homes that have paired, the first with a send key. Pairing would be half of a history's cost, so all share these.
struct LetterHomes: Sendable {
    /// The day on which they were made, at noon.
    static let day: Int64 = 20_000

    let relays: Int
    let disks: [Bytes]
    let sendKey: SendKey
    /// The second home is of a release without letters.
    let isMixed: Bool

    /// The usual kinds are listed more than once.
    static let all = Result {
        let kinds = try [false, true].flatMap { isMixed in
            try [true, false].map { try Self(relays: 1, ownerInvites: $0, isMixed: isMixed) }
        }
        let several = try [2, 2, 3].enumerated().map { try Self(relays: $1, ownerInvites: $0 != 1, isMixed: false) }
        return kinds + several + Array(repeating: kinds.filter { !$0.isMixed }, count: 9).joined()
    }

    private init(relays: Int, ownerInvites: Bool, isMixed: Bool) throws {
        // No history has this seed, and so none draws these keys again.
        let world = try World(seed: .max, relays: relays, epoch: Self.day * 86400 + 43200)
        let nodes = [try world.addNode(), try world.addNode()]
        if isMixed {
            nodes[1].capabilities = []
            try nodes[1].start()
        }
        try nodes[ownerInvites ? 1 : 0].join(nodes[ownerInvites ? 0 : 1].invite())
        sendKey = try nodes[0].createSendKey()
        world.run(for: .seconds(5))
        guard nodes.allSatisfy(\.isPaired) else { throw Violation("pairing did not finish") }
        self.relays = relays
        self.isMixed = isMixed
        disks = nodes.map(\.disk)
    }
}
