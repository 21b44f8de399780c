import Basics
import Primitives

/// A file that is a `SaltedBox` of `version (1) || length (4) || contents || zeros`. It looks like random bytes, and
/// its size shows only a multiple of `block`.
struct SealedRecord {
    static let sizeLimit = 256 << 20

    let path: String
    let key: Secret
    let label: String
    let block: Int
    /// It goes up whenever the contents gain a field, since an older dyad would drop that field when it next wrote.
    var version: UInt8 = 1

    func write(_ contents: Bytes, entropy: any Entropy) throws(Failure) {
        var plaintext = [version]
        plaintext.append(bigEndian: UInt32(contents.count))
        plaintext += contents
        plaintext += repeatElement(0, count: (block - plaintext.count % block) % block)
        try Files.write(SaltedBox.seal(plaintext, key: key, label: label, entropy: entropy), to: path)
    }

    func read() throws(Failure) -> Bytes {
        let box = try Files.read(path, limit: Self.sizeLimit)
        guard let plaintext = try? SaltedBox.open(box, key: key, label: label) else { throw .damaged(path) }
        var reader = ByteReader(plaintext)
        guard let stored = try? reader.byte(), stored <= version else { throw .newerFormat(path) }
        guard let contents = try? reader.take(Int(reader.bigEndian(UInt32.self))) else { throw .damaged(path) }
        return contents
    }
}
