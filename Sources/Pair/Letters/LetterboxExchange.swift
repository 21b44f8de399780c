import Basics
import Wire

/// The part of a statement that is about letters. It is written only for a peer that lists the capability.
struct LetterTerms: Equatable {
    /// The id of the reader's letterbox that the writer holds.
    var held: UInt64?
    /// The writer's newest letterbox, until the reader has named it.
    var offer: Letterbox?
    /// The writer takes no letters, so the reader must let go of its letterbox.
    var isRefusing = false

    init(held: UInt64?, offer: Letterbox?, isRefusing: Bool) {
        self.held = held
        self.offer = offer
        self.isRefusing = isRefusing
    }

    init(_ fields: Fields) throws(Malformed) {
        held = try fields.optionalNumber(LetterTermsTag.held)
        if let bytes = fields[LetterTermsTag.offer] { offer = try Letterbox(Fields(bytes)) }
        isRefusing = fields.flag(LetterTermsTag.isRefusing)
        guard offer?.kind != .sendKey else { throw Malformed() }
    }

    var fields: Fields {
        var fields = Fields()
        fields.add(LetterTermsTag.held, number: held)
        fields.add(LetterTermsTag.offer, offer?.fields.encoded)
        fields.add(LetterTermsTag.isRefusing, flag: isRefusing)
        return fields
    }
}

/// Sees to it, within one run of the peer, that each side holds the other's newest letterbox.
///
/// A letterbox is offered to one run only. A run that names any other may be a restored copy, and gets a new one.
struct LetterboxExchange {
    /// What this run has been offered and has not named yet. Its statements that cross the offer bring no further one.
    private var offered: UInt64?

    /// Whether `apply` would make a letterbox. `isClockRight` says that a relay of the pair agrees with our clock, without
    /// which the new key could be of a day that never comes.
    func wantsLetterbox(
        for letters: ContactLetters, hearing theirs: LetterTerms?, isClockRight: @autoclosure () -> Bool,
        in context: Context
    ) -> Bool {
        guard let theirs, !theirs.isRefusing, offered == nil, letters.incoming.own.count < LetterLimits.letterboxes,
            !Self.isGood(letters.incoming.own.last, heldAs: theirs.held, context.now)
        else { return false }
        return context.usesLetters && isClockRight()
    }

    mutating func apply(
        _ statement: Statement, to letters: inout ContactLetters, isClockRight: Bool, in context: Context
    ) {
        guard context.capabilities.contains(.letters) else { return }
        let theirs = statement.letters
        // A run's first statement lists its capabilities, and only its second says what it holds.
        if theirs == nil, statement.capabilities.contains(.letters) { return }

        letters.isRefused = theirs?.isRefusing ?? false
        if theirs == nil || letters.isRefused || !context.usesLetters {
            letters.held = nil
            offered = nil
        } else if let offer = theirs?.offer, offer.id != letters.held?.id {
            letters.held = offer
        }

        if theirs?.held == offered { offered = nil }
        for (index, own) in letters.incoming.own.enumerated() where own.id != theirs?.held && own.id != offered {
            letters.incoming.own[index].close(context.now, isClockRight: isClockRight)
        }
        guard wantsLetterbox(for: letters, hearing: theirs, isClockRight: isClockRight, in: context) else { return }
        let new = OwnLetterbox(kind: .contact, now: context.now, entropy: context.entropy)
        letters.incoming.own.append(new)
        offered = new.id
    }

    /// Nil for a peer that has not listed the capability.
    func terms(for letters: ContactLetters, answering theirs: Statement?, in context: Context) -> LetterTerms? {
        guard context.capabilities.contains(.letters), theirs?.capabilities.contains(.letters) == true else {
            return nil
        }
        let own = letters.incoming.own
        // With no room for a new letterbox, the peer must not go on with one that is about to end.
        let isStuck =
            own.count >= LetterLimits.letterboxes && own.last?.lastDay != nil && theirs?.letters != nil
        return LetterTerms(
            held: letters.held?.id, offer: own.first { $0.id == offered }?.letterbox,
            isRefusing: !context.usesLetters || isStuck)
    }

    private static func isGood(_ newest: OwnLetterbox?, heldAs held: UInt64?, _ now: Moment) -> Bool {
        guard let newest, newest.id == held, newest.lastDay == nil, !newest.isFromBeforeMove else { return false }
        return now.day >= newest.keyDay && now.day < Rotation.day(newest.created) + LetterLimits.letterboxDays
    }
}

private enum LetterTermsTag: UInt64, FieldTag {
    case held = 1
    case offer = 2
    case isRefusing = 3
}
