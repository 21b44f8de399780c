import API
import Basics
import Pair
import Wire

extension Daemon {
    /// The home's relays, then any others that its pairs and send keys use.
    var knownRelays: [RelayAddress] {
        var seen: Set<RelayAddress> = []
        let inUse = view.pairings.contacts.flatMap { view.status(of: $0.id)?.relays ?? [] }
        return (view.pairings.relays + inUse + view.sendKeys.flatMap(\.relays)).filter { seen.insert($0).inserted }
    }

    /// Never with its token.
    func describe(_ relay: RelayAddress) -> RPC.Relay {
        let observation = transport.health.observations[relay]
        return RPC.Relay(
            address: relay.description, isConfigured: view.pairings.relays.contains(relay),
            hasToken: relay.token != nil,
            state: observation == nil ? .untried : observation?.problem == nil ? .up : .down,
            problem: observation?.problem?.cause)
    }

    func listRelays(_ call: TypedCall<RPC.ListRelays>) -> RPC.ListRelays.Result {
        RPC.ListRelays.Result(relays: knownRelays.map(describe))
    }

    func addRelay(_ call: TypedCall<RPC.AddRelay>) throws(Failure) -> RPC.Relay? {
        let relay = try RelayAddress(call.parameters.relay)
        return afterReaching(call.parameters.force ? [] : [relay], for: call) { [self] () throws(Failure) in
            let updated = view.pairings.relays.map { $0.authority == relay.authority ? relay : $0 }
            try worded(deviceToChange().configure(relays: updated + [relay]))
            return describe(relay)
        }
    }

    func removeRelay(_ call: TypedCall<RPC.RemoveRelay>) throws(Failure) -> RPC.RemoveRelay.Result {
        let relay = try find(call.parameters.relay, among: view.pairings.relays)
        try worded(deviceToChange().configure(relays: view.pairings.relays.filter { $0 != relay }))
        return RPC.RemoveRelay.Result(
            relay: relay.description, isInUse: knownRelays.contains { $0.authority == relay.authority })
    }

    func testRelays(_ call: TypedCall<RPC.TestRelays>) throws(Failure) -> RPC.TestRelays.Result? {
        // An address that we know is completed with its pin and token.
        let named = try call.parameters.relays.map(RelayAddress.init).map { given in
            knownRelays.first { given.pin == nil && given.token == nil && $0.location == given.location } ?? given
        }
        let relays = named.isEmpty ? knownRelays : named
        guard !relays.isEmpty else { throw .noRelay }
        var results: [Int: RPC.RelayTest] = [:]
        let start = loop.now
        for (index, relay) in relays.enumerated() {
            transport.test(relay) { [self] failure in
                results[index] = RPC.RelayTest(
                    relay: relay.description, isOK: failure == nil, milliseconds: (loop.now - start).milliseconds,
                    error: failure)
                if results.count == relays.count {
                    call.succeed(RPC.TestRelays.Result(relays: relays.indices.compactMap { results[$0] }))
                }
            }
        }
        return nil
    }

    func replaceRelay(_ call: TypedCall<RPC.ReplaceRelay>) throws(Failure) -> RPC.ReplaceRelay.Result? {
        let old = try find(call.parameters.old, among: knownRelays)
        let new = try RelayAddress(call.parameters.new)
        return afterReaching(call.parameters.force ? [] : [new], for: call) { [self] () throws(Failure) in
            let pairCount = try deviceToChange().replace(old, with: new)
            let keys = view.sendKeys.filter {
                $0.relays.contains { $0.authority == old.authority && $0.full != new.full }
            }
            return RPC.ReplaceRelay.Result(relay: new.description, pairCount: pairCount, keys: keys.map(\.name))
        }
    }

    func proposeRelays(_ call: TypedCall<RPC.ProposeRelays>) throws(Failure) -> RPC.ProposeRelays.Result? {
        let contact = try view.contact(named: call.parameters.contact)
        let relays = try call.parameters.relays.map(RelayAddress.init)
        // An exclusive pair is refused before anything connects.
        return afterReaching(contact.isExclusive ? [] : relays, for: call) { [self] () throws(Failure) in
            try worded(deviceToChange().propose(relays: relays, to: contact.id))
            return RPC.ProposeRelays.Result(contact: contact.name, proposed: relays.map(\.description))
        }
    }

    /// Accepting relays that we cannot reach would strand the pair.
    func answerRelays(_ call: TypedCall<RPC.AnswerRelays>) throws(Failure) -> RPC.AnswerRelays.Result? {
        let contact = try view.contact(named: call.parameters.contact)
        let accepts = call.parameters.accept
        return afterReaching(accepts ? contact.relays.incoming?.value.addresses ?? [] : [], for: call) {
            [self] () throws(Failure) in
            guard view.contact(contact.id)?.relays.incoming == contact.relays.incoming else {
                throw Failure(
                    .failed, .proposalChanged, "\(contact.name) has just changed the proposal",
                    remedy: "look at it in 'dyad status'")
            }
            try worded(deviceToChange().answer(.relays, from: contact.id, accepting: accepts))
            let relays = try view.contact(named: contact.name).relays.value.addresses
            return RPC.AnswerRelays.Result(contact: contact.name, relays: relays.map(\.description))
        }
    }

    /// By host and port, with or without the rest of the address.
    func find(_ text: String, among relays: [RelayAddress]) throws(Failure) -> RelayAddress {
        let wanted = try RelayAddress(text.contains("/") ? text : "https://" + text)
        guard let relay = relays.first(where: { $0.authority == wanted.authority }) else {
            throw Failure(
                .usage, .noSuchRelay, "\(wanted.location) is not one of this home's relays",
                remedy: "see 'dyad relay ls'")
        }
        return relay
    }
}

extension Failure {
    static let noRelay = Failure(.usage, .noRelay, "no relay is set", remedy: "add one with 'dyad relay add ADDR'")
}
