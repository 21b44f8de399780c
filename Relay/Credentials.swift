import Basics
import CSystem
import Glibc
import Net

/// Everything that SIGHUP reloads. It is replaced whole or not at all.
struct Credentials: Sendable {
    private(set) var tls: TLSContext?
    /// Only for a self-made key.
    private(set) var pin: Bytes?
    private(set) var tokens: Tokens?

    /// A reload may not create a key, because a new pin would lock every client out.
    init(_ settings: Settings, shares: Shares, mayCreateKey: Bool) throws(Failure) {
        if let path = settings.tokenFile {
            let name = InputFile.name(of: path)
            let contents = try SavedText.read(path, for: "--token-file")
            let tokens = try Tokens(file: contents, path: name, maxMemory: settings.maxMemory)
            guard tokens.hasUsableToken else { throw .usage("no line of \(name) can be a token", remedy: Tokens.rule) }
            self.tokens = tokens
        }
        switch settings.security {
        case .plain:
            break
        case .given(let certificate, let key):
            let chain = try Certificate.chain(at: certificate)
            let key = try PrivateKey(path: key)
            tls = try Self.context(chain: chain, key: key, path: certificate)
        case .selfMade(let directory):
            let (certificate, key) = try Self.selfMade(in: directory, mayCreateKey: mayCreateKey)
            tls = try Self.context(chain: [certificate], key: key, path: directory)
            pin = TLSContext.pin(of: certificate.pointer)
        }
        // Last, so that a reload that fails changes no share.
        try tokens?.register(with: shares)
    }

    var warnings: [String] { tokens?.warnings ?? [] }

    private static func selfMade(in directory: String, mayCreateKey: Bool) throws(Failure) -> (Certificate, PrivateKey)
    {
        try Files.makeDirectory(directory)
        // Relays that start together on one directory must end up with one key.
        let lock = open(directory.systemString, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
        guard lock >= 0 else { throw .system("open \(directory)") }
        defer { close(lock) }
        // It waits for a holder. Any error means a volume without locks, as some NFS is, which must not stop one relay.
        flock(lock, LOCK_EX)

        let keyPath = directory + "/key.pem"
        let certificatePath = directory + "/cert.pem"
        if mayCreateKey, !Files.exists(keyPath) { try Files.write(PrivateKey.generatePEM(), to: keyPath) }
        let key = try PrivateKey(path: keyPath)
        // Clients pin the key alone, so a lost or damaged certificate can simply be made again.
        if let kept = try? Certificate.chain(at: certificatePath).first, kept.belongs(to: key) { return (kept, key) }
        let certificate = try Certificate(selfSignedBy: key)
        try Files.write(certificate.pem(), to: certificatePath)
        return (certificate, key)
    }

    private static func context(chain: [Certificate], key: PrivateKey, path: String) throws(Failure) -> TLSContext {
        guard let leaf = chain.first, leaf.belongs(to: key) else {
            throw .usage(
                "the key does not belong to the first certificate in \(path)",
                remedy: "give the matching key, and put the relay's own certificate first")
        }
        let context = try TLSContext(.server)
        guard SSL_CTX_use_certificate(context.pointer, leaf.pointer) == 1,
            SSL_CTX_use_PrivateKey(context.pointer, key.pointer) == 1,
            chain.dropFirst().allSatisfy({ dyad_tls_add_chain_certificate(context.pointer, $0.pointer) })
        else {
            throw .usage(
                "cannot use the certificate in \(path): \(TLSContext.takeError())",
                remedy: "use one with an ECDSA, Ed25519 or 2048-bit RSA key")
        }
        return context
    }
}
