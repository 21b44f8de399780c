import Basics
import Wire

/// Both clocks, read together by whoever drives a `Device`.
package struct Moment: Sendable {
    /// Drives every timer.
    package var instant: Instant
    /// Decides only the day's addresses and when a pairing code expires. It may step.
    package var unixTime: Int64

    package init(instant: Instant, unixTime: Int64) {
        self.instant = instant
        self.unixTime = unixTime
    }
}

/// What a `Device` asks of the world.
package enum Effect {
    /// Losing it is allowed.
    case post(Bytes, to: Mailbox)
    /// Poll until told otherwise.
    case listen(Mailbox)
    /// Fetch until it is found empty, however long that takes, then call `drained`.
    case sweep(Mailbox)
    /// Keep a connection to this mailbox of the local network whenever it is there, and say so with `reach`.
    case seek(Mailbox)
    case ignore(Mailbox)
    /// This many new queues will be used in a moment, so connections for them can be made now. It may be ignored.
    case expectQueues(count: Int, on: RelayAddress)
    /// Carry it out once, and `finish` it.
    indirect case run(Errand)
    case cancel(Errand.ID)
    /// A send key has come or gone. A contact's bells change only with the mailboxes that are polled.
    case bellsChanged
    case notice(Notice)
}

package enum Notice {
    /// Indirect, or every effect would be as large as a contact.
    indirect case paired(Contact)
    /// For the invitation or the join of that name.
    case pairingFailed(name: String, PairingFailure)
    case security(SecurityEvent, name: String)
    /// The first session with this run of the contact's daemon.
    case connected(Contact.ID)
    /// The contact or send key is gone, because it was removed or because this device has moved.
    case removed(Contact.ID)
    /// There are new unread messages.
    case arrived(Contact.ID)
    case state(MessageID, MessageState, Contact.ID)
    /// A relay holds that message's letter.
    case left(MessageID, Contact.ID)
    /// The message stays queued. After a relay's failure, its letter is tried again.
    case cannotLeave(MessageID, LetterObstacle, Contact.ID)
    case terms(Contact.ID, Term, TermChange)
    case pong(Contact.ID, ping: UInt64)
    /// A service's record. Its first byte says whose: see `RecordKinds`.
    case record(Bytes, Contact.ID)
    /// A step is waiting because it could not be stored.
    case cannotStore(Failure)
}

package enum SecurityEvent: String, Sendable {
    case codeReused = "code-reused"
    case wrongIdentity = "wrong-identity"
    case suiteDowngrade = "suite-downgrade"
    case replacementOverdue = "session-overdue"
    case newDevice = "new-device"
    case codeExhausted = "code-exhausted"
    /// Another daemon runs with this device's keys.
    case identityUsedTwice = "identity-used-twice"
    /// Two daemons run with the contact's.
    case contactUsedTwice = "contact-used-twice"
    /// Someone has tried a short code's nameplate with other words.
    case wrongGuess = "wrong-guess"
    /// A relay that could not be verified had another TLS key than the pairing code names.
    case relayImpostor = "relay-impostor"
}

package enum PairingFailure: Equatable, Sendable {
    case used, revoked, expired, wrongKey, hybridRequired, noCommonVersion, refused
    /// The pairing code was revoked because too many handshakes were begun and not finished.
    case exhausted
    /// The pairing code was revoked because its short code was guessed at too often.
    case guessed
    /// Our clock is so far ahead of the inviter's, or behind it, that the two would never use the same queues.
    case clocksDiffer(by: Duration)
}

package enum MessageState: Equatable, Sendable {
    package enum Reason: String, Sendable {
        case cancelled, expired, moved
        case removed = "contact-removed"
    }

    case queued, delivered, read
    case failed(Reason)
}

/// The same on both devices, and across the receiver's restarts.
package struct MessageID: Hashable, Sendable, CustomStringConvertible {
    package let run: RunID
    package let number: UInt64

    package init(run: RunID, number: UInt64) {
        self.run = run
        self.number = number
    }

    package init?(_ text: String) {
        // Every acknowledgement brings ids, and nearly all need no trimming.
        guard let id = Self(exactly: text) ?? Self(exactly: text.trimmed) else { return nil }
        self = id
    }

    private init?(exactly text: String) {
        guard let dash = text.utf8.firstIndex(of: UInt8(ascii: "-")),
            let run = RunID(Substring(text.utf8[..<dash]), radix: 16),
            let number = UInt64(Substring(text.utf8[dash...].dropFirst()))
        else { return nil }
        self.init(run: run, number: number)
    }

    package var description: String {
        var bytes = Bytes()
        bytes.append(bigEndian: run)
        return bytes.hex + "-" + String(number)
    }
}
