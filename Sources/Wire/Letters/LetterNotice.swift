import Basics

/// Tells a contact, on the pair's ordinary queue, where letters wait. A contact's letterbox is not polled.
package struct LetterNotice: Hashable, Sendable {
    private enum Tag: UInt64, FieldTag {
        case letterbox = 1
        case day = 2
    }

    /// The letterbox's id.
    package let letterbox: UInt64
    package let day: Int64

    package init(letterbox: UInt64, day: Int64) {
        self.letterbox = letterbox
        self.day = day
    }

    package var envelope: Envelope {
        var fields = Fields()
        fields.add(Tag.letterbox, number: letterbox)
        fields.add(Tag.day, number: UInt64(clamping: day))
        return Envelope(.notice, fields.encoded)
    }

    package init(_ fields: Fields) throws(Malformed) {
        self.init(letterbox: try fields.number(Tag.letterbox), day: try DayKey.day(fields.number(Tag.day)))
    }
}
