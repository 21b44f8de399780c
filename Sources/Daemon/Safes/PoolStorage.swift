import Basics
import Conversation
import Glibc
import Primitives
import Safe
import Vault

/// One contact's safes on disk: their record among the pairings, and their ciphertext in the pool.
struct PoolStorage: SafeStorage {
    unowned let daemon: Daemon
    let contact: Contact.ID

    private var disk: Disk { Disk(home: daemon.home, entropy: SystemEntropy()) }

    func save(_ safes: Secret) throws(Failure) { try daemon.device.store(safes: safes, for: contact) }

    func size(of object: String) -> Int64? {
        var status = stat()
        return stat(disk.path(.pool, object), &status) == 0 ? Int64(status.st_size) : nil
    }

    func read(_ object: String, at offset: Int64, count: Int) throws(Failure) -> Bytes {
        let path = disk.path(.pool, object)
        let file = Files.openUnnoticed(path)
        guard file >= 0 else { throw .system("open \(path)") }
        defer { close(file) }
        guard lseek(file, off_t(offset), SEEK_SET) >= 0 else { throw .system("read \(path)") }
        return try Descriptor(file, name: path).read(upTo: count)
    }

    func draft(_ object: String) throws(Failure) -> any SafeDraft { try Pool(disk).draft(object: object) }

    func remove(_ object: String) { try? Files.remove(disk.path(.pool, object)) }
}

extension DraftFile: SafeDraft {
    package func complete() throws(Failure) { try finish(clearingTimes: true) }
}
