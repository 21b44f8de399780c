import Basics
import Primitives
import Wire

/// Tokens, by which a device that has moved shows that it succeeds the one that its contact knows.
/// A token is `new static key (32) || MAC (32)`.
package struct Handover {
    private let key: Secret
    private let role: Role
    let tokens: [Bytes]

    package init(key: Secret, role: Role, tokens: [Bytes] = []) {
        (self.key, self.role, self.tokens) = (key, role, tokens)
    }

    init(_ keys: PairKeys, role: Role) { self.init(key: keys.handoverKey, role: role, tokens: keys.tokens) }

    package func token(from old: Bytes, to new: Bytes) -> Bytes { new + mac(role, old, new).revealed }

    /// The key that the peer's tokens lead to from `known`. Those that we took in earlier no longer verify, so each
    /// counts once.
    func successor(of known: Bytes, by theirs: [Bytes]) -> Bytes {
        theirs.prefix(Limits.tokens).reduce(known) { old, token in
            let new = Bytes(token.prefix(X25519.size))
            return mac(role.other, old, new) == Secret(copying: Bytes(token.dropFirst(X25519.size))) ? new : old
        }
    }

    /// With the mover's role in it, a token cannot be reflected.
    private func mac(_ mover: Role, _ old: Bytes, _ new: Bytes) -> Secret {
        HMAC.code(key: key, "dyad1 handover\0".utf8 + [mover.rawValue] + old + new)
    }
}

/// What a handshake that carried tokens, either way, leaves to be stored before its session may be used.
struct Succession {
    let peerKey: Bytes
    let sas: SAS
    let secret: Secret
}
