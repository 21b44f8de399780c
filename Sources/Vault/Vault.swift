import Basics
import Primitives

/// One profile on disk.
///
///     device secret --> access key --> locator (the header's name), header key
///     header: master key, pairings key
///     pairings key --> the name and the key of the record that holds identity, contacts and settings
package struct Vault {
    /// Sealed, every header is 512 bytes.
    private static let headerBlock = 512 - SaltedBox.overhead

    private let record: SealedRecord
    private let entropy: any Entropy

    /// Opens the home's vault, or on first use makes one that holds `initial`. The caller must hold the home's lock.
    package init(opening home: Home, entropy: any Entropy, initial: () -> Bytes) throws(Failure) {
        let (headers, records) = (home.vaultDirectory + "/headers", home.vaultDirectory + "/records")
        let isNew = (Files.exists(headers) ? try Files.list(headers) : []).allSatisfy {
            $0.hasSuffix(Files.draftSuffix)
        }
        let hasSecret = Files.exists(home.deviceSecretPath)
        guard hasSecret || isNew else {
            throw Failure(
                .failed, "no-device-secret",
                "the vault cannot be opened without \(home.deviceSecretPath), which is missing",
                remedy: "put that file back, or start afresh with 'dyad wipe' and pair again")
        }
        let device =
            hasSecret
            ? try DeviceSecret.load(from: home.deviceSecretPath)
            : try DeviceSecret.create(at: home.deviceSecretPath, entropy: entropy)
        let access = HKDF.key(from: device, label: "dyad1 vault no code")
        let header = Self.record(in: headers, key: access, label: "dyad1 vault header", block: Self.headerBlock)

        var keys = Fields()
        if isNew {
            keys.add(1, entropy.secret().revealed)
            keys.add(2, entropy.secret().revealed)
        } else {
            guard Files.exists(header.path) else { throw .damaged(home.deviceSecretPath) }
            let contents = try header.read()
            keys = (try? Fields(contents)) ?? Fields()
        }
        guard let pairingsKey = try? keys.bytes(2, count: Secret.keySize) else { throw .damaged(header.path) }
        record = Self.record(in: records, key: Secret(copying: pairingsKey), label: "dyad1 vault pairings", block: 4096)
        self.entropy = entropy
        guard isNew else { return }
        // The header comes last: until it exists there is no vault, and a crash only means starting again.
        for directory in [headers, records] { try Files.makeDirectory(directory) }
        try save(pairings: initial())
        try header.write(keys.encoded, entropy: entropy)
    }

    package func pairings<Value>(_ decode: (Bytes) throws(Malformed) -> Value) throws(Failure) -> Value {
        let contents = try record.read()
        do { return try decode(contents) } catch { throw .damaged(record.path) }
    }

    package func save(pairings: Bytes) throws(Failure) { try record.write(pairings, entropy: entropy) }

    private static func record(in directory: String, key: Secret, label: String, block: Int) -> SealedRecord {
        let name = HKDF.key(from: key, label: label + " name").revealed.hex
        return SealedRecord(path: directory + "/" + name, key: key, label: label, block: block)
    }
}
