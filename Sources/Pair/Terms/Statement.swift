import Basics
import Wire

/// The control record in which a device says where it stands on every term, and on prekeys.
struct Statement: Equatable {
    static let kind: UInt8 = 1
    static let relayTagSize = 8

    let lifetime: Agreement<Lifetime>.Negotiation
    let relays: Agreement<RelayList>.Negotiation
    /// The lifetime that the sender applies now, so that a difference, as after restoring an old copy, can be shown.
    let currentLifetime: Lifetime
    /// One for each relay that the sender has configured: see `Contact.tag(for:)`.
    let relayTags: [Bytes]
    let prekeys: PrekeyOffer?
    let wantsWakeUps: Bool
    let capabilities: Capabilities
    var letters: LetterTerms?

    init(_ contact: Contact, of pairings: Pairings, listing capabilities: Capabilities, answering theirs: Statement?) {
        lifetime = contact.lifetime.negotiation
        relays = contact.relays.negotiation
        currentLifetime = contact.lifetime.value
        relayTags = contact.isExclusive ? [] : pairings.relays.map(contact.tag)
        prekeys = contact.prekeys.offer(answering: theirs?.prekeys)
        wantsWakeUps = pairings.wantsWakeUps
        self.capabilities = capabilities
    }

    init(_ fields: Fields) throws(Malformed) {
        lifetime = try .init(Fields(fields.bytes(StatementTag.lifetime)))
        relays = try .init(Fields(fields.bytes(StatementTag.relays)))
        currentLifetime = try Lifetime(encoded: fields.bytes(StatementTag.currentLifetime))
        relayTags = fields.all(StatementTag.relayTag)
        wantsWakeUps = fields.flag(StatementTag.wantsWakeUps)
        capabilities = Capabilities(rawValue: try fields.optionalNumber(StatementTag.capabilities) ?? 0)
        prekeys = try fields[StatementTag.prekeys].map(PrekeyOffer.init)
        if let bytes = fields[StatementTag.letters] { letters = try LetterTerms(Fields(bytes)) }
        guard relayTags.count <= Limits.configuredRelays, relayTags.allSatisfy({ $0.count == Self.relayTagSize }) else {
            throw Malformed()
        }
        if let proposal = relays.proposal, proposal.value.addresses.isEmpty { throw Malformed() }
    }

    var fields: Fields {
        var fields = Fields()
        fields.add(StatementTag.lifetime, lifetime.fields.encoded)
        fields.add(StatementTag.relays, relays.fields.encoded)
        fields.add(StatementTag.currentLifetime, currentLifetime.encoded)
        for tag in relayTags { fields.add(StatementTag.relayTag, tag) }
        fields.add(StatementTag.prekeys, prekeys?.encoded)
        fields.add(StatementTag.wantsWakeUps, flag: wantsWakeUps)
        fields.add(StatementTag.capabilities, number: capabilities.isEmpty ? nil : capabilities.rawValue)
        fields.add(StatementTag.letters, letters?.fields.encoded)
        return fields
    }
}

private enum StatementTag: UInt64, FieldTag {
    case lifetime = 1
    case relays = 2
    case currentLifetime = 3
    case relayTag = 4
    case prekeys = 5
    case wantsWakeUps = 6
    case capabilities = 7
    case letters = 8
}
