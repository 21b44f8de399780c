import Basics
import Wire

/// Where a joiner looks for the inviter of a short code, and how it knows that relay.
enum JoinersRelay {
    /// There is no fallback if this address's pin or chain fails.
    case verified(RelayAddress)
    /// Only its name is known, and the pairing code will vouch for its key.
    case unknown(RelayAddress)

    /// The relay is the one that the words have `named`, or else the one `given` with them, or else the `usual` one.
    /// Nil if there is none.
    init?(named: RelayAddress?, given text: String?, usual: RelayAddress?, known: [RelayAddress]) throws(Failure) {
        let given = try text.map(Self.address)
        guard let relay = named ?? given ?? usual else { return nil }
        // A whole address says how to verify its relay, and may bring the token that this device lacked.
        let whole = given.flatMap { $0 == $0.withoutPinAndToken ? nil : $0 }
        let candidates = ([whole].compactMap(\.self) + known).filter { $0.authority == relay.authority }
        let best = candidates.first { $0.prefix == relay.prefix } ?? candidates.first
        self = best.map(Self.verified) ?? .unknown(relay)
    }

    var address: RelayAddress {
        switch self {
        case .verified(let address), .unknown(let address): address
        }
    }

    /// From a whole address, or from what follows the words.
    private static func address(_ text: String) throws(Failure) -> RelayAddress {
        let isWhole = text.utf8.split(separator: UInt8(ascii: ":")).dropFirst().contains { $0.starts(with: "//".utf8) }
        return try RelayAddress(isWhole ? text : "https://" + text.trimmed.drop { $0 == "@" })
    }
}
