import Basics
import Primitives

/// Thirty-two random bytes that every access key depends on. The file is `version (1) || kind (1) || secret`.
enum DeviceSecret {
    static let fileSize = 2 + Secret.keySize
    private static let header: Bytes = [1, 1]

    static func load(from path: String) throws(Failure) -> Secret {
        let bytes = try Files.read(path, limit: 65536)
        if let version = bytes.first, version > header[0] { throw .newerFormat(path) }
        guard bytes.count == fileSize, bytes.starts(with: header) else { throw .damaged(path) }
        return Secret(copying: Bytes(bytes.dropFirst(header.count)))
    }

    static func create(at path: String, entropy: any Entropy) throws(Failure) -> Secret {
        let secret = entropy.secret()
        try Files.makeDirectory(Files.parent(of: path))
        try Files.write(header + secret.revealed, to: path)
        return secret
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
