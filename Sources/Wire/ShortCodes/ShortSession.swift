import Basics
import CPace
import Primitives

/// The keys of one run of CPace over a short code. The two sides' are the same only if their words are.
package struct ShortSession {
    /// The joiner's side, before the inviter has answered.
    package struct Opening {
        package let id: Bytes
        private let run: CPace

        package init(_ code: ShortCode, on channel: ShortChannel, entropy: any Entropy) throws(CryptoError) {
            id = entropy.bytes(ShortFrame.idSize)
            run = try CPace(
                .initiator, password: code.password, channel: channel.identifier, sessionID: id,
                randomness: entropy.secret())
        }

        package var share: Bytes { run.message.share }

        package func session(withInviter theirs: Bytes) throws(CryptoError) -> ShortSession {
            ShortSession(share: share, key: try run.sessionKey(with: CPace.Message(share: theirs)))
        }
    }

    /// This side's: `Ya` or `Yb`.
    package let share: Bytes
    private let key: Secret

    private init(share: Bytes, key: Secret) {
        self.share = share
        self.key = key
    }

    /// The inviter's side. Its scalar comes from `seed` and the session, so the same session always gives the same keys.
    package init(answering theirs: Bytes, id: Bytes, for code: ShortCode, on channel: ShortChannel, seed: Secret)
        throws(CryptoError)
    {
        // The id and the share have fixed sizes, so no two sessions give the same context.
        let randomness = HKDF.key(from: seed, label: "dyad1 short scalar", context: id + theirs + channel.identifier)
        let run = try CPace(
            .responder, password: code.password, channel: channel.identifier, sessionID: id, randomness: randomness)
        self.init(share: run.message.share, key: try run.sessionKey(with: CPace.Message(share: theirs)))
    }

    /// The joiner's proof that it has this key. Whoever chose `Yb` can test one guess against it.
    package var confirmation: Secret { HKDF.key(from: key, label: "dyad1 short confirmation") }

    /// A session seals only one pairing code, which makes the fixed nonce safe.
    package func seal(_ pairingCode: PairingCode) -> Bytes { AESGCM.seal(pairingCode.bytes, key: codeKey) }

    /// The bytes of a pairing code. Nil unless the inviter had the same words.
    package func open(_ sealedCode: Bytes) -> Bytes? { try? AESGCM.open(sealedCode[...], key: codeKey) }

    private var codeKey: Secret { HKDF.key(from: key, label: "dyad1 short code") }
}
