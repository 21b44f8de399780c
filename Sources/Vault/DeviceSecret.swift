import Basics
import Glibc
import Primitives

/// Thirty-two random bytes that every access key depends on. The file is `version (1) || kind (1)`, then the secret
/// itself, or the blobs in which a TPM has sealed it.
enum DeviceSecret {
    private static let (version, plain, sealed): (UInt8, UInt8, UInt8) = (1, 1, 2)

    static func load(from path: String) throws(Failure) -> (secret: Secret, isSealed: Bool) {
        let bytes = try Files.read(path, limit: 65536)
        if let stored = bytes.first, stored > version { throw .newerFormat(path) }
        let rest = Bytes(bytes.dropFirst(2))
        if bytes.starts(with: [version, sealed]), let blobs = try? Fields(rest) {
            return (try TPM.unseal(blobs), true)
        }
        guard rest.count == Secret.keySize, bytes.starts(with: [version, plain]) else { throw .damaged(path) }
        return (Secret(copying: rest), false)
    }

    static func create(at path: String, on disk: Disk) throws(Failure) -> Secret {
        let secret = disk.entropy.secret()
        try disk.write([version, plain] + secret.revealed, to: path)
        return secret
    }

    /// The plain file goes only once the TPM has shown that it gives the secret back.
    static func sealToTPM(_ secret: Secret, at path: String, on disk: Disk) throws(Failure) {
        let blobs = try TPM.seal(secret)
        guard try TPM.unseal(blobs) == secret else { throw TPM.failure("it did not give back what it sealed") }
        try erasing(path) { () throws(Failure) in try disk.write([version, sealed] + blobs.encoded, to: path) }
    }

    /// Overwrites the present file after `replace` has unlinked it. That helps on some disks and not on others, so a
    /// failure is no reason to stop.
    static func erasing(_ path: String, after replace: () throws(Failure) -> Void) throws(Failure) {
        let old = open(path, O_WRONLY | O_NOFOLLOW | O_CLOEXEC)
        defer { close(old) }
        try replace()
        var status = stat()
        guard fstat(old, &status) == 0, status.st_nlink == 0 else { return }
        try? Descriptor(old, name: path).write(Bytes(repeating: 0, count: min(Int(status.st_size), 65536)))
        fsync(old)
    }
}

extension Failure {
    static func newerFormat(_ path: String) -> Self {
        Self(
            .failed, "newer-format", "\(path) was written by a newer dyad",
            remedy: "upgrade dyad; the file has not been changed")
    }

    package static func damaged(_ path: String) -> Self {
        Self(
            .failed, "damaged", "\(path) is damaged, or belongs to another device",
            remedy: "put back a copy of it, or start afresh with 'dyad wipe' and pair again")
    }
}
