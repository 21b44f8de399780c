import Basics

/// The body of a send or a fetch: one or more non-empty blobs, each behind its length as four big-endian bytes.
package enum Batch {
    package static let blobLimit = 256 << 10
    /// With the lengths.
    package static let sizeLimit = 4 << 20
    package static let prefixSize = 4

    package static func append(_ blob: Bytes, to batch: inout Bytes) {
        batch.append(bigEndian: UInt32(blob.count))
        batch += blob
    }

    package static func blobs(in batch: Bytes) throws(Malformed) -> [Bytes] {
        guard batch.count <= sizeLimit else { throw Malformed() }
        var reader = ByteReader(batch)
        var blobs: [Bytes] = []
        repeat {
            let count = Int(try reader.bigEndian(UInt32.self))
            guard (1...blobLimit).contains(count) else { throw Malformed() }
            blobs.append(try reader.take(count))
        } while !reader.isAtEnd
        return blobs
    }
}
