import Basics

package struct Message {
    package let id: MessageID
    /// Or the send key that it came by.
    package let contact: Contact.ID
    package let isOutgoing: Bool
    package let body: Bytes
    /// When it was queued, or arrived.
    package let time: Instant
    package var readAt: Instant?
    /// Orders unread messages across contacts.
    package var arrival: UInt64 = 0
    /// Unix time by the sender's clock, if it said.
    package var sent: Int64?
    /// Nil unless it was shown because its letter came.
    package var letter: LetterMarks?
}

/// What a reader should know of a message that came as a letter.
package struct LetterMarks: Equatable {
    /// An earlier message of its sender has not come.
    package let isAfterGap: Bool
    /// It came by a letterbox from before a move, whose keys the replaced device knows.
    package let isUnverified: Bool
    /// What the holder of a send key calls itself, which proves nothing.
    package let from: String?
}
