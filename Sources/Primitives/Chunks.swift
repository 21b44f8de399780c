import Basics

/// A stream of any length under a key that seals nothing else, in constant memory.
///
/// It is chunks of 64 KiB and a shorter last one, perhaps empty, each sealed with AES-256-GCM. The nonce counts chunks
/// and marks the last, so none can be moved, swapped, cut off or added.
package struct Chunks {
    /// Gives at most what is asked for, and nothing only at the end.
    package typealias Source = (Int) throws(Failure) -> Bytes

    package static let size = 65536

    private let key: Secret
    /// How much plaintext has passed.
    package private(set) var offset: Int64 = 0
    package private(set) var isDone = false

    package init(key: Secret) { self.key = key }

    /// Nil after the last.
    package mutating func seal(reading read: Source) throws(Failure) -> Bytes? {
        guard !isDone else { return nil }
        let plaintext = try Self.gather(Self.size, from: read)
        defer { pass(plaintext) }
        return AESGCM.seal(plaintext, key: key, counter: nonce(isLast: plaintext.count < Self.size))
    }

    /// Nil after the last. `damaged` is given the offset of a chunk that is not authentic.
    package mutating func open(reading read: Source, damaged: (Int64) -> Failure) throws(Failure)
        -> (sealed: Bytes, plaintext: Bytes)?
    {
        guard !isDone else { return nil }
        let whole = Self.size + AESGCM.tagSize
        let sealed = try Self.gather(whole, from: read)
        guard let plaintext = try? AESGCM.open(sealed[...], key: key, counter: nonce(isLast: sealed.count < whole))
        else { throw damaged(offset) }
        pass(plaintext)
        return (sealed, plaintext)
    }

    /// Fewer than `count` only at the end.
    package static func gather(_ count: Int, from read: Source) throws(Failure) -> Bytes {
        var bytes = try read(count)
        while !bytes.isEmpty, bytes.count < count, case let more = try read(count - bytes.count), !more.isEmpty {
            bytes += more
        }
        return bytes
    }

    private func nonce(isLast: Bool) -> UInt64 { UInt64(offset) / UInt64(Self.size) | (isLast ? 1 << 63 : 0) }

    private mutating func pass(_ plaintext: Bytes) {
        offset += Int64(plaintext.count)
        isDone = plaintext.count < Self.size
    }
}
