import Basics

/// A message that is left at a relay, and needs no session.
package struct Letter: Equatable, Sendable {
    package enum Content: Equatable, Sendable {
        case message(Bytes)
        /// Takes back the message that has this letter's run and number. Only a contact can write one.
        case withdrawal
    }

    private enum Tag: UInt64, FieldTag {
        case run = 1
        case number = 2
        case predecessor = 3
        case waitsForPredecessor = 4
        case sent = 5
        case expires = 6
        case from = 7
        case body = 8
        case withdrawal = 9
    }

    package static let bodyLimit = 250_000
    /// Of `from`, in bytes.
    package static let labelLimit = 64
    /// The most that a letter's fields add to its body: five numbers of eight bytes, a flag and a label, each behind a
    /// tag and a length, and the body's own tag and length.
    static let overheadLimit = 5 * (2 + 8) + 2 + (2 + labelLimit) + 4
    private static let numbers: Range<UInt64> = 1..<1 << 56
    /// Far beyond any true time, and small enough that sums, even in milliseconds, cannot overflow.
    private static let timeLimit: UInt64 = 1 << 40

    package var run: RunID
    package var number: UInt64
    /// The last earlier message of the run that was not known to be read.
    package var predecessor: UInt64?
    /// Set by a daemon that left the letter by itself and lives on, and so can still supply the predecessor.
    package var waitsForPredecessor: Bool
    /// Unix time, by the sender's clock.
    package var sent: Int64
    package var expires: Int64
    /// What the holder of a send key calls itself. It proves nothing.
    package var from: String?
    package var content: Content

    package init(
        run: RunID, number: UInt64, predecessor: UInt64? = nil, waitsForPredecessor: Bool = false, sent: Int64,
        expires: Int64, from: String? = nil, content: Content
    ) {
        self.run = run
        self.number = number
        self.predecessor = predecessor
        self.waitsForPredecessor = waitsForPredecessor
        self.sent = sent
        self.expires = expires
        self.from = from
        self.content = content
    }

    /// Whether `text` may stand in `from`.
    package static func isLabel(_ text: String) -> Bool {
        (1...labelLimit).contains(text.utf8.count) && !text.unicodeScalars.contains(where: \.controlsTerminals)
    }

    package var fields: Fields {
        var fields = Fields()
        fields.add(Tag.run, number: run)
        fields.add(Tag.number, number: number)
        fields.add(Tag.predecessor, number: predecessor)
        fields.add(Tag.waitsForPredecessor, flag: waitsForPredecessor)
        fields.add(Tag.sent, number: UInt64(clamping: sent))
        fields.add(Tag.expires, number: UInt64(clamping: expires))
        fields.add(Tag.from, from.map { Bytes($0.utf8) })
        switch content {
        case .message(let body): fields.add(Tag.body, body)
        case .withdrawal: fields.add(Tag.withdrawal, flag: true)
        }
        return fields
    }

    /// `kind` is that of the letterbox that it came by.
    package init(_ fields: Fields, in kind: Letterbox.Kind) throws(Malformed) {
        run = try fields.number(Tag.run)
        number = try fields.number(Tag.number)
        predecessor = try fields.optionalNumber(Tag.predecessor)
        waitsForPredecessor = fields.flag(Tag.waitsForPredecessor)
        sent = try Self.time(fields.number(Tag.sent))
        expires = try Self.time(fields.number(Tag.expires))
        from = fields.flag(Tag.from) ? try fields.text(Tag.from) : nil
        switch (fields[Tag.body], fields.flag(Tag.withdrawal)) {
        case (let body?, false) where body.count <= Self.bodyLimit: content = .message(body)
        case (nil, true) where kind == .contact: content = .withdrawal
        default: throw Malformed()
        }
        guard Self.numbers.contains(number) else { throw Malformed() }
        if let predecessor, !(1..<number).contains(predecessor) { throw Malformed() }
        if let from, kind != .sendKey || !Self.isLabel(from) { throw Malformed() }
    }

    private static func time(_ number: UInt64) throws(Malformed) -> Int64 {
        guard number < timeLimit else { throw Malformed() }
        return Int64(number)
    }
}
