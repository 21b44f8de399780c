import Basics
import Wire

/// What is stored for the letters that one contact or send key brings.
struct Letterboxes: Equatable {
    /// Oldest first.
    var own: [OwnLetterbox] = []
    /// An encoded `ReadLog`. A sender decides what it holds, so one that cannot be read must not fail the store.
    var readLog = Bytes()

    init(own: [OwnLetterbox] = []) { self.own = own }

    init(_ fields: Fields) throws(Malformed) {
        own = try fields.all(LettersTag.ownLetterbox).map(OwnLetterbox.init)
        readLog = fields[LettersTag.readLog] ?? []
        guard own.count <= LetterLimits.letterboxes else { throw Malformed() }
    }

    var fields: Fields {
        var fields = Fields()
        for letterbox in own { fields.add(LettersTag.ownLetterbox, letterbox.encoded) }
        fields.add(LettersTag.readLog, readLog.isEmpty ? nil : readLog)
        return fields
    }
}

/// What is stored for a pair's letters, in both directions.
struct ContactLetters: Equatable {
    var incoming = Letterboxes()
    /// The contact's letterbox, in which we leave ours.
    var held: Letterbox?
    /// The contact has said that it takes none.
    var isRefused = false

    init() {}

    init(_ fields: Fields) throws(Malformed) {
        incoming = try Letterboxes(fields)
        if let bytes = fields[LettersTag.heldLetterbox] { held = try Letterbox(Fields(bytes)) }
        isRefused = fields.flag(LettersTag.isRefused)
    }

    var fields: Fields {
        var fields = incoming.fields
        fields.add(LettersTag.heldLetterbox, held?.fields.encoded)
        fields.add(LettersTag.isRefused, flag: isRefused)
        return fields
    }

    /// The device that was replaced knows the keys of both directions, so both need new letterboxes.
    mutating func noteHandover() {
        held = nil
        for index in incoming.own.indices { incoming.own[index].isFromBeforeMove = true }
    }
}

/// A send key as its receiver stores it. Its text cannot be made again once its first day's key is gone.
package struct StoredSendKey: Equatable {
    /// It is drawn like a contact's, and stands wherever a message names its sender.
    package let id: Contact.ID
    package let name: String
    /// Those that the printed key names, which nothing can change.
    package let relays: [RelayAddress]
    /// It has exactly one.
    var incoming: Letterboxes

    init(id: Contact.ID, name: String, relays: [RelayAddress], letterbox: OwnLetterbox) {
        self.id = id
        self.name = name
        self.relays = relays
        incoming = Letterboxes(own: [letterbox])
    }

    init(_ fields: Fields) throws(Malformed) {
        incoming = try Letterboxes(fields)
        id = try fields.number(LettersTag.id)
        name = try fields.text(LettersTag.name)
        relays = try fields.all(LettersTag.relay).map(RelayAddress.init(stored:))
        guard incoming.own.count == 1, incoming.own[0].lastDay == nil,
            (1...PairingCode.relayLimit).contains(relays.count)
        else { throw Malformed() }
    }

    var fields: Fields {
        var fields = incoming.fields
        fields.add(LettersTag.id, number: id)
        fields.add(LettersTag.name, text: name)
        for relay in relays { fields.add(LettersTag.relay, text: relay.full) }
        return fields
    }
}

extension Pairings {
    /// Those that we receive by, each with the oldest key that is stored.
    package var ownLetterboxes: [Letterbox] {
        (contacts.flatMap(\.letters.incoming.own) + sendKeys.flatMap(\.incoming.own)).map(\.letterbox)
    }

    /// Those that we leave letters in.
    package var heldLetterboxes: [Letterbox] { contacts.compactMap(\.letters.held) }

    /// For an earlier release, which knows nothing of them.
    package mutating func removeContactsLetterboxes() {
        contacts = contacts.map { contact in
            var contact = contact
            contact.letters = ContactLetters()
            return contact
        }
    }
}

private enum LettersTag: UInt64, FieldTag {
    case ownLetterbox = 1
    case readLog = 2
    // A contact's only.
    case heldLetterbox = 3
    case isRefused = 4
    // A send key's only.
    case id = 5
    case name = 6
    case relay = 7
}
