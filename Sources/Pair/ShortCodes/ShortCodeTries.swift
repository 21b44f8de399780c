import Basics
import Primitives
import Wire

/// How often this daemon has lately confirmed each set of words. Every confirmation gives a false inviter one guess, so
/// a script that joins again and again must not give it many.
package final class ShortCodeTries {
    package static let limit = 3
    /// As long as a short code can live.
    package static let period = ShortCode.lifeLimit

    private let key: Secret
    private var tries: [(words: Secret, time: Instant)] = []

    package init(entropy: any Entropy) { key = entropy.secret() }

    package func areLeft(for code: ShortCode, at now: Instant) -> Bool {
        let words = code.fingerprint(under: key)
        return tries.count { $0.words == words && now < $0.time + Self.period } < Self.limit
    }

    /// Returns false, and counts nothing, if none is left.
    func spend(on code: ShortCode, at now: Instant) -> Bool {
        guard areLeft(for: code, at: now) else { return false }
        tries.removeAll { now >= $0.time + Self.period }
        tries.append((code.fingerprint(under: key), now))
        return true
    }
}
