import Basics

/// The section in which a packet says what the first release's lanes have no place for.
///
///     remarks = flags (1) || ( varint index || varint Unix time )*
///
/// A time holds for the message that starts at that index among the pieces of the messages lane, and for later ones.
extension Packet {
    package struct Remarks: Equatable {
        static let lane: UInt8 = 3
        fileprivate static let hasLeftLetterFlag: UInt8 = 1
        fileprivate static let timeLimit: UInt64 = 1 << 40

        /// The sender's run has left a letter, so a message that is read now may come again after a restart.
        package var hasLeftLetter: Bool

        package init(hasLeftLetter: Bool) { self.hasLeftLetter = hasLeftLetter }
    }

    /// Remarks that would say nothing are left out.
    func appendRemarks(to bytes: inout Bytes) {
        guard let remarks else { return }
        var times = Bytes()
        var latest: Int64?
        for (index, piece) in (sections[.messages]?.pieces ?? []).enumerated() {
            guard let sent = piece.sent, sent != latest else { continue }
            times.append(varint: UInt64(index))
            times.append(varint: min(UInt64(clamping: sent), Remarks.timeLimit - 1))
            latest = sent
        }
        guard remarks.hasLeftLetter || !times.isEmpty else { return }
        bytes.append(Remarks.lane)
        bytes.append(sized: [remarks.hasLeftLetter ? Remarks.hasLeftLetterFlag : 0] + times)
    }

    mutating func readRemarks(_ part: ByteReader) throws(Malformed) {
        var reader = part
        let hasLeftLetter = try reader.byte() & Remarks.hasLeftLetterFlag != 0
        var pieces = sections[.messages]?.pieces ?? []
        var times: [Int: Int64] = [:]
        while !reader.isAtEnd {
            let index = try reader.varint()
            let time = try reader.varint()
            guard index < pieces.count, time < Remarks.timeLimit else { throw Malformed() }
            times[Int(index)] = Int64(time)
        }
        var latest: Int64?
        for index in pieces.indices {
            latest = times[index] ?? latest
            if pieces[index].flags.contains(.first) { pieces[index].sent = latest }
        }
        sections[.messages]?.pieces = pieces
        if hasLeftLetter || pieces.contains(where: { $0.sent != nil }) {
            remarks = Remarks(hasLeftLetter: hasLeftLetter)
        }
    }
}
