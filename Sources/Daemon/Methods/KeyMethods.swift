import API
import Basics
import Pair
import Primitives
import Wire

/// Send keys.
extension Daemon {
    /// In seconds. A letter is filed under the sender's day, and sought under ours.
    private static let clockTolerance: Int64 = 3600

    func createKey(_ call: TypedCall<RPC.CreateKey>) throws(Failure) -> RPC.CreateKey.Result? {
        let relays = try relaysForKey(named: call.parameters.relays)
        // A key cannot be corrected once it is handed out, so every relay is tried, and not only the quickest.
        findLetterProblems(on: relays) { [self] problems in
            answer(call) { () throws(Failure) in
                if problems.count == relays.count { throw problems[0] }
                // The vault may have locked, or begun to move, meanwhile.
                try admit(call)
                let name = call.parameters.contact
                let key = try worded(deviceToChange().createSendKey(name, relays: relays))
                return RPC.CreateKey.Result(
                    contact: try view.sendKey(named: name).name, key: key.text,
                    warning: problems.isEmpty ? nil : problems.map(\.cause).joined(separator: "; "))
            }
        }
        return nil
    }

    func listKeys(_ call: TypedCall<RPC.ListKeys>) throws(Failure) -> RPC.ListKeys.Result {
        let keys = try call.parameters.contact.map(view.sendKey(named:)).map { [$0] } ?? view.sendKeys
        return RPC.ListKeys.Result(keys: keys.map(describe))
    }

    func revokeKey(_ call: TypedCall<RPC.RevokeKey>) throws(Failure) -> RPC.RevokeKey.Result {
        let key = try view.sendKey(named: call.parameters.contact)
        try worded(deviceToChange().revokeSendKey(key.id))
        return RPC.RevokeKey.Result(contact: key.name)
    }

    func describe(_ key: SendKeyStatus) -> RPC.Key {
        let problems = key.relays.compactMap { transport.health.observations[$0]?.problem }
        let stuck = problems.count == key.relays.count ? problems.first : nil
        return RPC.Key(
            contact: key.name, created: key.created, relays: key.relays.map(\.location), unread: key.unread,
            waitingLetters: key.waiting, stuck: stuck.map { "no relay of this key works: \($0.cause)" })
    }

    /// A relay that only a pairing brought is not used unasked, since a key would give away its token.
    private func relaysForKey(named addresses: [String]) throws(Failure) -> [RelayAddress] {
        var seen: Set<String> = []
        let named = try addresses.map(RelayAddress.init).filter { seen.insert($0.authority).inserted }
        guard named.count <= SendKey.relayLimit else {
            throw .usage("a send key names at most \(SendKey.relayLimit) relays", remedy: "name fewer")
        }
        let relays = named.isEmpty ? Array(view.pairings.relays.prefix(SendKey.relayLimit)) : named
        guard !relays.isEmpty else {
            throw Failure(
                .usage, .noRelay, "no relay is set, and letters wait at one",
                remedy: "name one with --relay ADDR, or set one with 'dyad relay add ADDR'")
        }
        return relays
    }

    /// Completes with a failure for each relay that does not answer, or whose clock is not ours.
    private func findLetterProblems(on relays: [RelayAddress], then completion: @escaping ([Failure]) -> Void) {
        var outcomes: [Int: Failure?] = [:]
        for (index, relay) in relays.enumerated() {
            let client = transport.client(relay: relay, queue: SystemEntropy().bytes(32))
            client.dial(as: .command)
            client.fetch(wait: .zero) { [self] result in
                client.close()
                var problem: Failure?
                if case .failure(let found) = result {
                    problem = found.failure
                } else if client.relayTime.map({ abs(clock.unixTime - $0) > Self.clockTolerance }) ?? true {
                    problem = .clockDiffers(from: relay)
                }
                outcomes.updateValue(problem, forKey: index)
                if outcomes.count == relays.count { completion(relays.indices.compactMap { outcomes[$0] ?? nil }) }
            }
        }
    }
}

extension DeviceView {
    fileprivate func sendKey(named name: String) throws(Failure) -> SendKeyStatus {
        if let key = sendKeyID(named: name).flatMap(sendKeyStatus(of:)) { return key }
        let cause = "there is no send key named '\(name.excerpt)'"
        if let contact = contactID(named: name).flatMap(contact) {
            throw Failure(
                .usage, .noSuchKey, cause,
                remedy: "that is a contact; forget it with 'dyad remove \(contact.name.shellQuoted)'")
        }
        let guess = name.closest(in: sendKeys.map(\.name))
        throw Failure(
            .usage, .noSuchKey, cause, remedy: guess.map { "did you mean \($0)?" } ?? "list them with 'dyad key ls'")
    }
}
