import API
import Basics
import Glibc
import Wire

extension Command {
    static let invite = Command(
        "invite", "NAME", "print a one-time code, and wait for the other device to join",
        details: """
            NAME is what you will call the other device; it is never sent. Only the code goes to standard output.
            Ctrl-C revokes the code. The first relay that you ever give becomes this home's default.
            """,
        options: [
            Option("relay", "ADDR", help: "a relay for this pair, up to three; @FILE reads it from a file"),
            .noRelay,
            Option("exclusive", help: "forbid every other relay, on both devices"),
            Option("ttl", "DUR", help: "how long the code lives (5m; at most 1h)"), .requirePQ,
            Option("no-wait", help: "return at once; the daemon finishes the pairing"),
            Option("qr", help: "also show the code as a QR code, on standard error"),
            Option("cancel", help: "revoke the unused code for NAME"),
        ]
    ) { run throws(Failure) in
        let (name, waits) = (run.operands[0], !run.arguments.has("no-wait"))
        if run.arguments.has("cancel") { return try run.print(run.call(RPC.CancelInvitation(contact: name))) }
        let encoder = run.arguments.has("qr") ? try QREncoder() : nil
        let life = try run.arguments.duration("ttl") ?? PairingCode.defaultLife
        let relays = try run.arguments.values("relay").map(relayAddress)
        let invitation = try run.call(
            RPC.Invite(
                contact: name, relays: relays, noRelay: run.flag("no-relay"), ttl: Int(life.seconds),
                exclusive: run.flag("exclusive"), requirePQ: run.flag("require-pq"), wait: waits))
        if !run.isJSON {
            let us = System.environment("USER").flatMap { $0 == "root" ? nil : $0 } ?? "inviter"
            run.say(
                "On the other device, run this, with whatever name you want it to call you by:\n\n    dyad join \(us.shellQuoted)\n"
            )
            run.say("Then paste this code, which works once, for \(Quantities.describe(life)). Send it privately.\n")
        }
        try run.print(invitation, invitation.pairingCode)
        if let encoder {
            Descriptor.error.say(
                try encoder.picture(of: invitation.pairingCode, inColour: Descriptor.error.isTerminal && usesColour))
        }
        guard waits else { return }
        if !run.isJSON { run.say("\nWaiting for \(name)... (Ctrl-C revokes the code)") }
        let outcome: RPC.PairingOutcome
        do throws(Failure) { outcome = try run.daemon().nextNotification(RPC.PairingOutcome.self).decoded } catch
            where error.status == .timedOut
        {
            run.setDeadline(nil)
            try run.call(RPC.CancelInvitation(contact: name))
            throw Failure(
                .timedOut, .timeout, "nobody joined in time, so the code is revoked",
                remedy: "invite again, with more time or --no-wait")
        }
        switch outcome {
        case .paired(let paired): try run.finishPairing(paired)
        case .failed(let failure): throw failure
        }
    }

    static let join = Command(
        "join", "NAME [CODE]...", "pair with the device that printed a code",
        details: """
            NAME is what you will call the other device. The code is read from a prompt or from standard input, and may be
            wrapped, quoted or inside other text. It gives up after 60s, unless --timeout says otherwise.
            """,
        options: [
            .requirePQ, Option("image", "FILE", help: "read the code from a picture of its QR code"),
            Option("yes", help: "connect to the code's relays without asking"),
        ]
    ) { run throws(Failure) in
        let name = run.operands[0]
        guard !SendKey.appears(in: name) else { throw PrintedCodeError.otherKind.failure }
        guard (try? PairingCode(findingIn: name)) == nil else {
            throw .usage(
                "NAME is missing: that is the code",
                remedy: "run 'dyad join NAME', with your name for the other device, and paste the code")
        }
        let code = try run.readPairingCode(operands: run.operands.dropFirst())
        try run.agreeToRelays(of: code, for: "conversation")
        let ownDeadline = run.deadline
        run.setDeadline(ownDeadline ?? System.now + .seconds(60))
        let paired: Coded<RPC.Paired>
        do throws(Failure) {
            paired = try run.call(
                RPC.Join(contact: name, pairingCode: code.text, requirePQ: run.flag("require-pq")))
        } catch  where error.status == .timedOut {
            throw Failure(
                .timedOut, .timeout, "the inviter did not answer in time",
                remedy:
                    "check that its daemon is running, that both clocks are right and that the code has not expired, then join again with the same code"
            )
        }
        run.setDeadline(ownDeadline)
        try run.finishPairing(paired)
    }

    static let verify = Command(
        "verify", "NAME [SAS]...", "show the SAS, or check it against the other device's",
        details: """
            The SAS is the only thing that detects a stolen or swapped code. Compare it by voice or in person.
            The contact becomes verified on a matching SAS, or on a yes at a terminal.
            """,
        options: [Option("words", help: "show it as six words")]
    ) { run throws(Failure) in
        let typed = run.operands.count > 1 ? run.operands.dropFirst().joined(separator: " ") : nil
        let result = try run.call(RPC.Verify(contact: run.operands[0], sas: typed))
        try run.print(result, run.arguments.has("words") ? result.words : result.sas)
        if result.contact.isVerified {
            run.say("\(result.contact.name) is verified.")
        } else if run.canPrompt {
            try run.askAboutSAS(result.sas, of: result.contact.name)
        }
    }

    static let contacts = Command("contacts", "", "list contacts") { run throws(Failure) in
        let contacts = try run.call(RPC.ListContacts()).contacts
        try run.print(table: contacts, ifEmpty: "No contacts yet. Pair with 'dyad invite NAME'.") {
            [$0.name, $0.decoded.standing, $0.suite.name]
        }
    }

    static let rename = Command("rename", "OLD NEW", "change what you call a contact") { run throws(Failure) in
        try run.print(run.call(RPC.RenameContact(contact: run.operands[0], newName: run.operands[1])))
    }

    static let remove = Command("remove", "NAME", "forget a contact, its keys and its messages", options: [.yes]) {
        run throws(Failure) in
        let name = try run.call(RPC.Verify(contact: run.operands[0])).contact.name
        try run.confirm("Remove \(name), and any messages that are not read yet?")
        let removed = try run.call(RPC.RemoveContact(contact: name))
        removed.warning.map(run.warn)
        try run.print(removed)
    }
}

extension RPC.Contact {
    fileprivate var standing: String {
        if state == .pending { return "pending" }
        if isVerified { return "verified" }
        return isNewDevice ? "unverified, new device" : "unverified"
    }
}

extension Option {
    static let noRelay = Option(
        "no-relay", help: "name no relay in the code, which then works only on the local network")
    static let requirePQ = Option("require-pq", help: "refuse to pair unless both devices have ML-KEM")
}

extension Invocation {
    /// Shows where a code leads, before anything connects there.
    func agreeToRelays(of code: PairingCode, for what: String) throws(Failure) {
        guard !code.relays.isEmpty else {
            return say(
                "This \(what) will go over the local network"
                    + (code.flags.contains(.exclusive)
                        ? ", and no relay." : ", and any relay that both devices have configured."))
        }
        say(
            "This \(what) will go through \(code.relays.map(\.location).joined(separator: " and "))"
                + (code.flags.contains(.exclusive) ? ", and no other relay." : "."))
        if canPrompt, !arguments.has("yes"), try ask("Connect?", choices: ["yes", "no"], onEnter: "yes") != "yes" {
            throw .declined
        }
    }

    func readPairingCode(operands: ArraySlice<String> = []) throws(Failure) -> PairingCode {
        if let path = arguments.value("image") {
            let text = try readQRCodes(inImageAt: path, until: deadline)
            do { return try PairingCode(findingIn: text) } catch { throw error.failure }
        }
        if !operands.isEmpty {
            warn(
                "a code in an argument can be seen by other users and stays in the shell's history; paste it at the prompt instead"
            )
            do { return try PairingCode(findingIn: operands.joined(separator: " ")) } catch {
                throw error.failure
            }
        }
        let terminal = try TerminalInput.visible()
        if canPrompt { say("Paste the code, then press Enter:") }
        var text = Bytes()
        // It is taken as soon as it is whole, since `dyad invite` keeps its end of a pipe open.
        while true {
            let more = if let terminal { try terminal.read(until: deadline) } else { try readInput() }
            text += more
            do throws(PrintedCodeError) { return try PairingCode(findingIn: String(savedText: text)) } catch {
                if more.isEmpty || error > .mistyped { throw error.failure }
                // A person has finished once nothing follows; a wrapped code may be pasted line by line.
                guard canPrompt, !Descriptor.input.wait(for: POLLIN, until: System.now + .milliseconds(200)) else {
                    continue
                }
                guard error == .cut, more.count > 1 else { throw error.failure }
                say("That is only a part. Paste the rest, or press Enter to give up:")
            }
        }
    }

    fileprivate func finishPairing(_ paired: Coded<RPC.Paired>) throws(Failure) {
        let name = paired.contact
        try print(paired)
        let suite =
            paired.suite == .hybrid
            ? "hybrid: X25519 and ML-KEM" : "classical: one of the devices has no ML-KEM"
        if !isJSON || canPrompt { say("Paired with \(name) (\(suite)).\n\n    SAS: \(paired.sas)\n") }
        if canPrompt { return try askAboutSAS(paired.sas, of: name) }
        if !isJSON { say("Check it against the other device's with: dyad verify \(name.shellQuoted) SAS") }
    }

    fileprivate func askAboutSAS(_ sas: String, of name: String) throws(Failure) {
        switch try ask(
            "Does \(name) see exactly the same? Answering no removes the contact.",
            choices: ["yes", "no", "later"])
        {
        case "yes":
            try call(RPC.Verify(contact: name, sas: sas))
            say("\(name) is verified. Try: dyad send \(name.shellQuoted) hello")
        case "no":
            try call(RPC.RemoveContact(contact: name))
            throw Failure(
                .refused, .sasMismatch, "the SAS differs, so \(name) was removed",
                remedy: "pair again, and send the code by another way")
        default: say("\(name) stays unverified until you run: dyad verify \(name.shellQuoted)")
        }
    }
}
