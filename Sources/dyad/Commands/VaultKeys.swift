import API
import Basics
import Primitives
import Vault

extension Command {
    static let lock = Command(
        "lock", "", "lock the vault and reading; messages keep arriving",
        options: [
            Option("all", help: "also drop sessions and messages"),
            Option("force", help: "with --all, even if messages are lost"),
            Option("leave", help: "with --all, leave what is not yet delivered at a relay"),
        ]
    ) { run throws(Failure) in
        try run.print(run.call(RPC.Lock(all: run.flag("all"), force: run.flag("force"), leave: run.flag("leave"))))
    }

    static let unlock = Command(
        "unlock", "", "open the vault with its code",
        options: Option.passcode + [.anyForm]
    ) { run throws(Failure) in
        try run.print(run.unlock())
        if !run.isJSON { run.say("Unlocked.") }
    }

    static let vaultKeyCommands = [
        Command("vault status", "", "show how the vault is protected", options: Option.passcode) {
            run throws(Failure) in
            try run.openVault()
            let status = try run.call(RPC.GetProtection())
            if run.isJSON { return try run.print(status) }
            // Each member gets a row, under its own name.
            let rows = status.json.members.map { [$0.key, $0.value.string ?? ($0.value.isTrue ? "yes" : "no")] }
            try run.print(table: rows, ifEmpty: "") { $0 }
        },
        Command(
            "vault code", "", "set or change the vault's code",
            details: """
                A password has 8 characters or more, a PIN 4 to 12 digits, and a pattern 6 or more dots of a keypad, as in 1-5-9-6-3-2.
                With the recovery phrase it resets a forgotten code: the files come back, and the contacts do not.
                """,
            options: Option.passcode + Option.newPasscode + [
                Option("forgot", help: "use the recovery phrase instead of the code"), .phrase, .anyForm, .yes,
            ]
        ) { run throws(Failure) in
            guard run.arguments.has("forgot") || run.arguments.has("phrase-file") else {
                return try run.changePasscode()
            }
            let phrase = try run.recoveryPhrase()
            let request = RPC.RecoverVault(
                phrase: phrase, anyForm: run.flag("any-form"), newPasscode: try run.newPasscode(prompt: "New code"))
            try run.confirm("The files come back, but this vault's contacts and messages are lost. Go on?")
            try run.finish(
                run.call(request),
                "The code is set, and the files are back. Pair with your contacts again.")
            run.warnOfPanicPasscode()
        },
        Command(
            "vault decoy", "", "make a separate vault that another code opens",
            details: "Unlock with that code to fill it. Each run makes one more.",
            options: Option.passcode + Option.newPasscode
        ) { run throws(Failure) in
            let saved = try run.savedNewPasscode()
            let consent = try run.prepareToChangeKeys()
            try run.finish(
                consent.call(RPC.MakeDecoy(newPasscode: run.newPasscode(saved: saved, prompt: "Decoy's code"))),
                "The decoy is made. Unlock with its code to fill it.")
        },
        Command(
            "vault panic", "", "set a code that destroys every vault but the one that it opens",
            details: "It opens a new, empty vault, unless you name a decoy as its target.",
            options: Option.passcode + Option.newPasscode + [
                Option("target", help: "ask for the code of a decoy that it should open"),
                Option("target-code-file", "FILE", help: "read that code from FILE"),
                Option("target-type", "TYPE", help: "its type, if it differs from --type"), .yes,
            ]
        ) { run throws(Failure) in
            let saved = try run.savedNewPasscode()
            var target: RPC.Passcode?
            if run.arguments.has("target-code-file") { target = try run.targetPasscode() }
            let consent = try run.prepareToChangeKeys()
            run.warn(
                "using a panic code destroys this vault. Files can come back from a backup; contacts and safes cannot come back."
            )
            if run.canPrompt { try run.confirm("Set one?") }
            let passcode = try run.newPasscode(saved: saved, prompt: "Panic code")
            if target == nil, run.arguments.has("target") { target = try run.targetPasscode() }
            let request = RPC.SetPanicPasscode(newPasscode: passcode, target: target)
            try run.finish(consent.call(request), "The panic code is set.")
        },
        Command(
            "vault mode", "[classic|hidden]", "show or choose what a wrong code does",
            details:
                "Classic reports it, and delays further tries. Hidden opens an empty vault, as if the code were right.",
            options: Option.passcode
        ) { run throws(Failure) in
            let mode = run.operand(0).map { RPC.VaultMode(name: $0.excerpt.lowercased()) }
            guard [nil, .classic, .hidden].contains(mode) else {
                throw .usage("the mode is classic or hidden", remedy: "give one of the two")
            }
            let consent = Consent(run)
            try consent.signIn()
            let status = try consent.call(RPC.SetMode(hidden: mode.map { $0 == .hidden }))
            try run.print(status, status.mode.name)
        },
        Command(
            "vault log", "", "list the last hundred attempts to sign in", details: "Hidden mode keeps no log.",
            options: Option.passcode
        ) {
            run throws(Failure) in
            try run.openVault()
            try run.print(table: run.call(RPC.ListAttempts()).attempts, ifEmpty: "No attempts are logged.") {
                [clockTime($0.time), $0.succeeded ? "succeeded" : "failed"]
            }
        },
        Command(
            "vault recovery", "", "make a new recovery phrase, and print it",
            details:
                "It resets a forgotten code and opens backups. An earlier phrase opens only the backups that exist already.",
            options: Option.passcode + [
                Option("own", help: "choose a phrase of your own, in place of twelve words"), .phrase,
            ]
        ) { run throws(Failure) in
            var own = run.arguments.has("phrase-file") ? try run.newPhrase() : nil
            let consent = try run.prepareToChangeKeys()
            if own == nil, run.arguments.has("own") { own = try run.newPhrase() }
            let isOwn = own != nil
            let phrase = own ?? Phrase.words(for: SystemEntropy().bytes(16)).joined(separator: " ")
            // It is shown first, so that it can never take effect unseen.
            try run.print(["event": "phrase", "phrase": isOwn ? .null : JSON(phrase)], isOwn ? nil : phrase)
            if !isOwn, Descriptor.output.wasLeftUnread() { throw .leftUnread("the phrase is unchanged") }
            do throws(Failure) { try consent.call(RPC.SetPhrase(phrase: phrase)) } catch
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
            options: Option.passcode + [.yes]
        ) { run throws(Failure) in
            try run.openVault()
            try run.confirm("If this TPM is cleared or replaced, the contacts are lost. Seal the device secret to it?")
            try run.finish(run.call(RPC.SealToTPM()), "The device secret is sealed to the TPM.")
        },
    ]
}

extension Invocation {
    fileprivate func finish(_ result: Coded<RPC.Protection>, _ note: String) throws(Failure) {
        try print(result)
        if !isJSON { say(note) }
    }

    /// Nil if it is to be typed. A file is read before signing in, so that a bad one opens no vault.
    func savedNewPasscode() throws(Failure) -> RPC.Passcode? {
        guard arguments.has("new-code-file") else { return nil }
        return try newPasscode(prompt: "")
    }

    fileprivate func newPasscode(saved: RPC.Passcode?, prompt: String) throws(Failure) -> RPC.Passcode {
        if let saved { return saved }
        return try newPasscode(prompt: prompt)
    }

    /// Signs in, and settles the present code before anything new is typed or shown.
    fileprivate func prepareToChangeKeys() throws(Failure) -> Consent {
        let consent = Consent(self)
        try consent.signIn()
        guard consent.passcode == nil else { return consent }
        do throws(Failure) { try consent.call(RPC.CheckConsent()) } catch  where error.kind == .noSuchMethod {
            // A daemon that was started before an upgrade asks for no code here.
        }
        return consent
    }

    fileprivate func changePasscode() throws(Failure) {
        let saved = try savedNewPasscode()
        let consent = try prepareToChangeKeys()
        let hadPasscode = try call(RPC.GetProtection()).hasPasscode
        try finish(
            consent.call(RPC.ChangePasscode(newPasscode: newPasscode(saved: saved, prompt: "New code"))),
            "The code is set.")
        if hadPasscode { warnOfPanicPasscode() }
    }

    /// In every vault alike. None knows whether a panic code leads to it, and saying so would give a decoy away.
    fileprivate func warnOfPanicPasscode() {
        warn(
            "no other code opens this vault any more. If it was a panic code's target, that code now destroys it too, "
                + "and opens an empty vault; set it again with 'dyad vault panic --target'")
    }
}
