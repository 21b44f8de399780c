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
        let sameServer = ([whole].compactMap(\.self) + known).filter { $0.authority == relay.authority }
        guard !sameServer.isEmpty else {
            self = .unknown(relay)
            return
        }
        // A key belongs to the server, and a token only to the relay behind one prefix.
        let sameRelay = sameServer.filter { $0.prefix == relay.prefix }
        let pin = (sameRelay + sameServer).lazy.compactMap(\.pin).first
        let token = sameRelay.lazy.compactMap(\.token).first
        self = .verified(RelayAddress(locationOf: relay, pin: pin, token: token))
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
