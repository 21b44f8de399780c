import Basics
import Glibc
import Primitives

/// The way into a home's vaults: by no code, a code or a phrase. Whoever changes anything holds the home's lock.
package final class Gate {
    let disk: Disk
    let stretching: Stretching
    private let device: Secret
    private let hadFront: Bool
    /// What a new vault's pairings are.
    let initial: () -> Bytes
    package private(set) var front: Front
    package private(set) var isSealedToTPM = false

    package init(_ disk: Disk, stretching: Stretching = .standard, initial: @escaping () -> Bytes) throws(Failure) {
        let path = disk.home.deviceSecretPath
        if Files.exists(path) {
            (device, isSealedToTPM) = try DeviceSecret.load(from: path)
        } else if try disk.names(on: .headers).isEmpty {
            device = try DeviceSecret.create(at: path, on: disk)
        } else {
            throw Failure(
                .failed, "no-device-secret", "the vault cannot be opened without \(path), which is missing",
                remedy: "put that file back, or start afresh with 'dyad wipe' and pair again")
        }
        let stored = try Front(on: disk, device: device)
        (self.disk, self.stretching, self.initial, hadFront) = (disk, stretching, initial, stored != nil)
        front = stored ?? Front(entropy: disk.entropy)
    }

    /// On first use this makes the vault. Nil if it has a code.
    package func openWithoutCode() throws(Failure) -> Vault? {
        let access = noCodeAccess
        let header = header(for: access)
        let vault: Vault
        if try disk.names(on: .headers).isEmpty {
            vault = Vault(newWith: access, gate: self)
            (vault.profile.isMain, vault.profile.hasCode) = (true, false)
            try vault.store()
        } else if Files.exists(header.path) {
            vault = try Vault(keys: header.read(Fields.init), access: access, gate: self)
            vault.tidy()
        } else {
            // The front's name comes from the device secret, so finding none means that this is another device's.
            guard front.passes != nil else { throw .damaged(disk.home.deviceSecretPath) }
            return nil
        }
        if !hadFront { try? change { _ in } }
        return vault
    }

    /// Takes the same time for a right, a wrong, a decoy and a panic code.
    package func signIn(_ code: Code, at now: Int64) throws(Failure) -> Vault {
        guard front.passes != nil else {
            throw Failure(.usage, "no-code", "this vault has no code", remedy: "set one with 'dyad vault code'")
        }
        let access = try attempt(code, at: now)
        let end = System.now + stretching.settling
        defer { usleep(UInt32(max(0, (end - System.now).milliseconds)) * 1000) }
        let found = try find(access)
        try conclude(succeeded: found != nil || front.isHidden)
        guard let (vault, isPanic) = found else {
            guard front.isHidden else { throw .wrongCode }
            return Vault(newWith: access, gate: self)
        }
        if isPanic { try vault.panic() } else { vault.tidy() }
        return vault
    }

    /// Gives a vault a new code by its phrase. The files come back, and the pairings do not.
    package func recover(by phrase: Phrase, newCode: Code, at now: Int64) throws(Failure) -> Vault {
        let key = try phrase.key(salt: front.phraseSalt, stretching: stretching)
        guard let contents = try DropHeader(in: disk.path(.recovery), publicKey: key.publicKey).open(with: key) else {
            throw .wrongPhrase
        }
        try change { $0.failures = 0 }
        return try Vault(recovering: contents, phraseKey: key.publicKey, access: claim(newCode, at: now), gate: self)
    }

    package func sealToTPM() throws(Failure) {
        if !isSealedToTPM { try DeviceSecret.sealToTPM(device, at: disk.home.deviceSecretPath, on: disk) }
        isSealedToTPM = true
    }

    private var noCodeAccess: Secret { HKDF.key(from: device, label: "dyad1 vault no code") }

    func isNoCode(_ access: Secret) -> Bool { access == noCodeAccess }

    func header(for access: Secret) -> SealedRecord { .header(in: disk.path(.headers), key: access) }

    /// The backup key as it is on disk now.
    var storedBackupKey: Secret? { (try? Front(on: disk, device: device))?.backupKey }

    func change(_ body: (inout Front) -> Void) throws(Failure) {
        var draft = front
        body(&draft)
        draft.attempts = draft.attempts.suffix(Front.logLimit)
        try draft.save(on: disk, device: device)
        front = draft
    }

    /// The access key of a new code, which must open nothing yet. Asking is a way of guessing, so it counts as an attempt.
    func claim(_ code: Code, at now: Int64) throws(Failure) -> Secret {
        try code.checkStrength()
        if front.passes == nil {
            let passes = try stretching.calibrate()
            try change { $0.passes = passes }
        }
        let access = try attempt(code, at: now)
        guard try header(for: access).find() == nil else {
            throw Failure(.refused, "code-taken", "that code cannot be used", remedy: "choose another")
        }
        return access
    }

    /// The vault that a code opens, without setting off a panic.
    func target(of code: Code, at now: Int64) throws(Failure) -> Vault {
        guard let (vault, isPanic) = try find(attempt(code, at: now)), !isPanic else { throw .wrongCode }
        vault.tidy()
        return vault
    }

    /// It is on disk as a failure before the code is tried, so ending the process cannot take it back.
    private func attempt(_ code: Code, at now: Int64) throws(Failure) -> Secret {
        guard front.wait(at: now) == 0 else {
            throw Failure(
                .refused, "too-many-attempts", "there have been too many wrong codes",
                remedy: "try again in \(front.wait(at: now)) s")
        }
        try change {
            ($0.failures, $0.lastFailure) = (min($0.failures, .max - 1) + 1, now)
            $0.attempts.append((now, false))
        }
        let salt = Bytes(HKDF.key(from: device, label: "dyad1 vault salt").revealed.prefix(16))
        return try Argon2.key(
            from: Secret(joining: [device, code.secret]), salt: salt, passes: front.passes ?? 0,
            memory: stretching.memory)
    }

    /// Only signing in clears the count. A new code that was free takes back just its own attempt.
    func conclude(succeeded: Bool, clearing: Bool = true) throws(Failure) {
        try change { front in
            guard succeeded, let last = front.attempts.popLast() else { return }
            front.attempts.append((last.time, true))
            front.failures = clearing ? 0 : max(1, front.failures) - 1
        }
    }

    private func find(_ access: Secret) throws(Failure) -> (Vault, isPanic: Bool)? {
        guard let contents = try header(for: access).find(), let fields = try? Fields(contents) else { return nil }
        guard let link = try? X25519(privateKey: fields.secret(3)) else {
            return (try Vault(keys: fields, access: access, gate: self), false)
        }
        guard let keys = try DropHeader(in: disk.path(.headers), publicKey: link.publicKey).open(with: link) else {
            return nil
        }
        let vault = try Vault(keys: keys, access: access, gate: self)
        vault.link = link
        return (vault, fields.flag(4))
    }
}

extension Failure {
    /// A failed tag cannot tell these causes apart, so we name them all.
    static let wrongCode = Failure(
        .refused, "wrong-code", "that code opens nothing: it is wrong, or of another --type, or its header is damaged",
        remedy: "try again, or set a new code with the recovery phrase: dyad vault code --forgot")

    package static let locked = Failure(.locked, "locked", "the vault is locked", remedy: "run 'dyad unlock'")
}
