import Basics
import Glibc
import Primitives

/// An open file, with the SHA-256 of its bytes up to a position.
final class HashedFile {
    let descriptor: Int32
    let name: String
    private(set) var position: Int64 = 0
    private var hash = SHA256.Stream()

    init(descriptor: Int32, name: String) { (self.descriptor, self.name) = (descriptor, name) }

    deinit { close(descriptor) }

    var digest: Bytes { hash.digest }

    var status: stat {
        var status = stat()
        fstat(descriptor, &status)
        return status
    }

    func rewind() {
        (position, hash) = (0, SHA256.Stream())
        lseek(descriptor, 0, SEEK_SET)
    }

    /// Empty at `end`, or if the file has become shorter than that.
    func read(upTo limit: Int, before end: Int64) throws(Failure) -> Bytes {
        guard position < end else { return [] }
        let bytes = try Descriptor(descriptor, name: name).read(upTo: Int(min(Int64(limit), end - position)))
        hash.update(bytes[...])
        position += Int64(bytes.count)
        return bytes
    }

    /// Hashes for a few milliseconds, so that a long file does not hold up the loop. True once there is no more.
    func skim(to end: Int64) throws(Failure) -> Bool {
        for _ in 0..<32 where try read(upTo: 1 << 17, before: end).isEmpty { return true }
        return false
    }

    func append(_ bytes: ArraySlice<UInt8>) throws(Failure) {
        try Descriptor(descriptor, name: name).write(bytes)
        hash.update(bytes)
        position += Int64(bytes.count)
    }
}

/// Tells a client how its transfer is going, ten times a second at most.
struct ProgressReport {
    private var last: Instant?

    mutating func update(_ call: Call, bytes: Int64) {
        guard last.map({ System.now - $0 >= .milliseconds(100) }) ?? true else { return }
        last = System.now
        call.client.notify("progress", ["event": "progress", "bytes": .integer(bytes)])
    }
}
