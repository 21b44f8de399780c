import Basics
import Control
import Primitives
import Vault

/// The daemon keeps the index and the keys. A command streams a file's contents itself, so a large one holds up nothing.
extension Daemon {
    func vaultMethod(_ call: Call) throws(Failure) -> JSON {
        let now = System.unixTime
        if call.method == "vault.recover" {
            try open(
                gate.recover(by: Phrase(call.string("phrase")), newCode: call.code("new_"), at: now), for: call.client)
            startIdleTimer()
        }
        guard let vault else { throw .locked }
        switch call.method {
        case "vault.find": return ["item": JSON(try vault.index.find(call.string("name"))?.encoded.hex)]
        case "vault.add":
            guard let item = try? Item(Bytes(hex: call.string("item")) ?? []) else {
                throw call.bad("item", "an encoded item")
            }
            // A panic may have erased it since it was written.
            guard Files.exists(Disk(home: home, entropy: SystemEntropy()).path(.pool, item.object)) else {
                throw .locked
            }
            try vault.add(item)
            return describe(item)
        case "vault.ls":
            let (items, damaged) = try vault.index.list()
            return ["items": JSON(items.map(describe)), "damaged": JSON(damaged)]
        case "vault.rm":
            guard try vault.index.remove(call.string("name")) else { throw .noSuchItem(try call.string("name")) }
            return ["event": "removed", "item": call.params["name"]]
        case "vault.repair": try vault.index.dropDamagedParts()
        case "vault.code":
            try vault.changeCode(to: call.code("new_"), at: now)
            startIdleTimer()
        case "vault.decoy": try vault.makeDecoy(code: call.code("new_"), at: now)
        case "vault.panic":
            try vault.setPanic(
                code: call.code("new_"), target: call.params["target_code"].isNull ? nil : call.code("target_"), at: now
            )
        case "vault.mode": if !call.params["hidden"].isNull { try vault.setMode(hidden: call.flag("hidden")) }
        case "vault.recovery": try vault.setPhrase(Phrase(call.string("phrase")))
        case "vault.tpm":
            if vault.profile.isMain { try gate.sealToTPM() }
            showsTPM = true
        case "vault.log":
            return [
                "attempts": JSON(
                    vault.attempts.map { ["time": JSON($0.time), "succeeded": JSON($0.succeeded)] as JSON })
            ]
        case "vault.status", "vault.recover": break
        default: throw .noSuchMethod(call.method)
        }
        let profile = vault.profile
        return [
            "code": JSON(profile.hasCode), "mode": vault.isHidden ? "hidden" : "classic",
            "phrase": JSON(profile.hasPhrase),
            "decoy": JSON(profile.hasDecoy), "panic": JSON(profile.hasPanicCode),
            "tpm": JSON(gate.isSealedToTPM || showsTPM),
        ]
    }

    private func describe(_ item: Item) -> JSON {
        ["item": JSON(item.name), "bytes": JSON(item.size), "time": JSON(item.time)]
    }
}

extension Call {
    /// From `code` and `type`, each behind the prefix.
    func code(_ prefix: String = "") throws(Failure) -> Code {
        guard let kind = Code.Kind(rawValue: try optionalString(prefix + "type") ?? "password") else {
            throw bad(prefix + "type", "password, pin or pattern")
        }
        return Code(try string(prefix + "code"), kind: kind)
    }
}

extension Failure {
    package static func noSuchItem(_ name: String) -> Self {
        Self(
            .usage, "no-such-item", "the vault has no item named '\(name.prefix(80))'",
            remedy: "list them with 'dyad vault ls'")
    }

    static func noSuchMethod(_ name: String) -> Self {
        Self(
            .usage, "no-such-method", "there is no method '\(name.prefix(40))'",
            remedy: "check the name, and the daemon's version")
    }
}
