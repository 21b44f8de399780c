import Basics
import Glibc
import Primitives

/// The ciphertext of every vault's files, side by side under random names.
///
/// A file is chunks of 64 KiB and a shorter last one, perhaps empty, each sealed with AES-256-GCM under the file's own
/// key. The nonce counts chunks and marks the last, so none can be moved, swapped or cut off.
package struct Pool {
    static let chunkSize = 65536

    private let disk: Disk

    package init(_ disk: Disk) { self.disk = disk }

    /// Encrypts what `read` gives, which is at most what is asked for, and nothing at the end. The item is then to be
    /// added to a vault, or discarded. A key that is given must never have sealed anything else.
    package func store(name: String, time: Int64, key: Secret? = nil, reading read: (Int) throws(Failure) -> Bytes)
        throws(Failure) -> Item
    {
        let key = key ?? disk.entropy.secret()
        var (size, counter, isAtEnd) = (Int64(0), UInt64(0), false)
        let object = try write { () throws(Failure) -> Bytes? in
            guard !isAtEnd else { return nil }
            var chunk = try read(Self.chunkSize)
            while !chunk.isEmpty, chunk.count < Self.chunkSize, case let more = try read(Self.chunkSize - chunk.count),
                !more.isEmpty
            { chunk += more }
            isAtEnd = chunk.count < Self.chunkSize
            size += Int64(chunk.count)
            defer { counter += 1 }
            return AESGCM.seal(chunk, key: key, counter: Self.nonce(counter, isLast: isAtEnd))
        }
        return Item(name: name, object: object, key: key, size: size, time: time)
    }

    /// Gives out each chunk only once it is authentic.
    package func read(_ item: Item, to write: (Bytes) throws(Failure) -> Void) throws(Failure) {
        let path = disk.path(.pool, item.object)
        let file = Files.openUnnoticed(path)
        guard file >= 0 else { throw errno == ENOENT ? .damagedItem(item.name, at: 0) : .system("open \(path)") }
        defer { close(file) }
        var reader = ChunkReader(item)
        while let chunk = try reader.next(Descriptor(file, name: path).read(upTo:)) { try write(chunk.plaintext) }
    }

    package func discard(_ item: Item) { try? disk.remove(disk.path(.pool, item.object)) }

    /// Copies an item's ciphertext in from elsewhere, verifying it on the way.
    func adopt(_ item: Item, reading read: (Int) throws(Failure) -> Bytes) throws(Failure) -> Item {
        var (copy, reader) = (item, ChunkReader(item))
        copy.object = try write { () throws(Failure) in try reader.next(read)?.sealed }
        return copy
    }

    fileprivate static func nonce(_ counter: UInt64, isLast: Bool) -> UInt64 { counter | (isLast ? 1 << 63 : 0) }

    /// A new file in the pool, under a random name unless one is given. Finish it with its times cleared.
    package func draft(object: String? = nil) throws(Failure) -> DraftFile {
        try Files.makeDirectory(disk.path(.pool))
        return try DraftFile(path: disk.path(.pool, object ?? disk.randomName()))
    }

    private func write(_ next: () throws(Failure) -> Bytes?) throws(Failure) -> String {
        let object = disk.randomName()
        let file = try draft(object: object)
        while let bytes = try next() {
            try disk.willChange(true)
            try file.append(bytes[...])
        }
        try disk.willChange(true)
        try file.finish(clearingTimes: true)
        return object
    }
}

private struct ChunkReader {
    private let item: Item
    private var counter: UInt64 = 0
    private var isDone = false

    init(_ item: Item) { self.item = item }

    mutating func next(_ read: (Int) throws(Failure) -> Bytes) throws(Failure) -> (sealed: Bytes, plaintext: Bytes)? {
        guard !isDone else { return nil }
        let offset = Int64(counter) * Int64(Pool.chunkSize)
        isDone = item.size - offset < Pool.chunkSize
        // One byte more is asked of the last chunk, so that anything appended fails its tag.
        let wanted = Int(min(item.size - offset, Int64(Pool.chunkSize))) + AESGCM.tagSize + (isDone ? 1 : 0)
        var sealed = try read(wanted)
        while sealed.count < wanted, case let more = try read(wanted - sealed.count), !more.isEmpty { sealed += more }
        guard let plaintext = try? AESGCM.open(sealed[...], key: item.key, counter: Pool.nonce(counter, isLast: isDone))
        else {
            throw .damagedItem(item.name, at: offset)
        }
        counter += 1
        return (sealed, plaintext)
    }
}

extension Failure {
    static func damagedItem(_ name: String, at offset: Int64) -> Self {
        Self(
            .failed, "damaged", "the item '\(name)' is damaged from byte \(offset) on",
            remedy: "other items are not affected; 'dyad vault restore' brings it back from a backup")
    }
}
