import Basics
import Control
import Primitives
import Vault

extension Command {
    static let lock = Command(
        "lock", "", "lock the vault and reading; messages keep arriving",
        options: [
            Option("all", help: "also drop sessions and messages"),
            Option("force", help: "with --all, even if messages are lost"),
        ]
    ) { run throws(Failure) in try run.print(run.call("lock", ["all": run.flag("all"), "force": run.flag("force")])) }

    static let unlock = Command("unlock", "", "open the vault with its code", options: Option.code) {
        run throws(Failure) in
        try run.print(run.unlock())
        if !run.isJSON { run.say("Unlocked.") }
    }

    static let vaultKeyCommands = [
        Command("vault status", "", "show how the vault is protected", options: Option.code) { run throws(Failure) in
            try run.openVault()
            let status = try run.call("vault.status")
            if run.isJSON { return try run.print(status) }
            try run.print(table: status.members.map { [JSON($0.key), $0.value] }, ifEmpty: "") {
                [$0.elements[0].text, $0.elements[1].string ?? ($0.elements[1].isTrue ? "yes" : "no")]
            }
        },
        Command(
            "vault code", "", "set or change the vault's code",
            details: """
                A password has 8 characters or more, a PIN 4 to 12 digits, and a pattern 6 or more dots of a keypad, as in 1-5-9-6-3-2.
                With the recovery phrase it resets a forgotten code: the files come back, and the contacts do not.
                """,
            options: Option.code + Option.newCode + [
                Option("forgot", help: "use the recovery phrase instead of the code"), .phrase, .yes,
            ]
        ) { run throws(Failure) in
            guard run.arguments.has("forgot") || run.arguments.has("phrase-file") else {
                try run.openVault()
                return try run.finish("vault.code", run.newCode(prompt: "New code"), "The code is set.")
            }
            let phrase = try run.secret("phrase-file", prompt: "Recovery phrase")
            _ = try Phrase(phrase)
            var params = try run.newCode(prompt: "New code")
            params["phrase"] = JSON(phrase)
            try run.confirm("The files come back, but this vault's contacts and messages are lost. Go on?")
            try run.finish(
                "vault.recover", params, "The code is set, and the files are back. Pair with your contacts again.")
        },
        Command(
            "vault decoy", "", "make a separate vault that another code opens",
            details: "Unlock with that code to fill it. Each run makes one more.", options: Option.code + Option.newCode
        ) { run throws(Failure) in
            try run.openVault()
            try run.finish(
                "vault.decoy", run.newCode(prompt: "Decoy's code"),
                "The decoy is made. Unlock with its code to fill it.")
        },
        Command(
            "vault panic", "", "set a code that destroys every vault but the one that it opens",
            details: "It opens a new, empty vault, unless you name a decoy as its target.",
            options: Option.code + Option.newCode + [
                Option("target", help: "ask for the code of a decoy that it should open"),
                Option("target-code-file", "FILE", help: "read that code from FILE"),
                Option("target-type", "TYPE", help: "its type, if it differs from --type"), .yes,
            ]
        ) { run throws(Failure) in
            try run.openVault()
            run.warn(
                "using a panic code destroys this vault. Files can come back from a backup; contacts and safes cannot come back."
            )
            if run.canPrompt { try run.confirm("Set one?") }
            var params = try run.newCode(prompt: "Panic code")
            if run.arguments.has("target") || run.arguments.has("target-code-file") {
                params["target_code"] = JSON(try run.secret("target-code-file", prompt: "Decoy's code"))
                params["target_type"] = JSON(try run.codeKind("target-type").rawValue)
            }
            try run.finish("vault.panic", params, "The panic code is set.")
        },
        Command(
            "vault mode", "[classic|hidden]", "show or choose what a wrong code does",
            details:
                "Classic reports it, and delays further tries. Hidden opens an empty vault, as if the code were right.",
            options: Option.code
        ) { run throws(Failure) in
            let mode = run.operand(0)?.lowercased()
            guard [nil, "classic", "hidden"].contains(mode) else {
                throw .usage("the mode is classic or hidden", remedy: "give one of the two")
            }
            try run.openVault()
            let status = try run.call("vault.mode", ["hidden": mode.map { JSON($0 == "hidden") } ?? .null])
            try run.print(status, status["mode"].text)
        },
        Command("vault log", "", "list the last hundred attempts to sign in", options: Option.code) {
            run throws(Failure) in
            try run.openVault()
            try run.print(table: run.call("vault.log")["attempts"].elements, ifEmpty: "No attempts are logged.") {
                [clockTime($0["time"]), $0["succeeded"].isTrue ? "succeeded" : "failed"]
            }
        },
        Command(
            "vault recovery", "", "make a new recovery phrase, and print it",
            details:
                "It resets a forgotten code and opens backups. An earlier phrase opens only the backups that exist already.",
            options: Option.code + [
                Option("own", help: "choose a phrase of your own, in place of twelve words"), .phrase,
            ]
        ) { run throws(Failure) in
            try run.openVault()
            let isOwn = run.arguments.has("own") || run.arguments.has("phrase-file")
            let phrase =
                isOwn
                ? try run.secret("phrase-file", prompt: "Your phrase", twice: true)
                : Phrase.words(for: SystemEntropy().bytes(16)).joined(separator: " ")
            // It is shown first, so that it can never take effect unseen.
            try run.print(["event": "phrase", "phrase": isOwn ? .null : JSON(phrase)], isOwn ? nil : phrase)
            do throws(Failure) { try run.call("vault.recovery", ["phrase": JSON(phrase)]) } catch
                where error.status == .failed
            {
                throw Failure(
                    .failed, error.kind, error.cause,
                    remedy: "\(error.remedy); until this succeeds, keep both this phrase and any earlier one")
            }
            if !run.isJSON {
                run.say(
                    "Keep this phrase away from the device: it opens the files without the code. Back up again now.")
            }
        },
        Command(
            "vault tpm", "", "seal the device secret to this machine's TPM",
            details:
                "From then on the home opens only on this machine. It cannot be undone, so make a phrase and a backup first.",
            options: Option.code + [.yes]
        ) { run throws(Failure) in
            try run.openVault()
            try run.confirm("If this TPM is cleared or replaced, the contacts are lost. Seal the device secret to it?")
            try run.finish("vault.tpm", [:], "The device secret is sealed to the TPM.")
        },
    ]
}

extension Invocation {
    fileprivate func finish(_ method: String, _ params: JSON, _ note: String) throws(Failure) {
        try print(call(method, params))
        if !isJSON { say(note) }
    }
}
