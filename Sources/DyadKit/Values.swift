import API
import Basics

/// A paired device.
public struct Contact: Sendable, Hashable {
    /// Local to this home.
    public let name: String
    public let isVerified: Bool
    /// Whether the pair uses ML-KEM as well as X25519.
    public let isHybrid: Bool
    /// Whether the inviter has yet to confirm the pairing.
    public let isPending: Bool

    init(_ contact: RPC.Contact) {
        name = contact.name
        isVerified = contact.isVerified
        isHybrid = contact.suite == .hybrid
        isPending = contact.state == .pending
    }
}

/// A pairing that has just finished. The contact is unverified until `Dyad.verify` gets the other device's SAS.
public struct Pairing: Sendable, Hashable {
    public let contact: String
    /// The short authentication string, which both devices must show alike.
    public let sas: String
    public let isHybrid: Bool

    init(_ paired: RPC.Paired) {
        contact = paired.contact
        sas = paired.sas
        isHybrid = paired.suite == .hybrid
    }
}

/// How far a sent message has come.
public enum MessageState: String, Sendable {
    /// In this device's daemon.
    case queued
    /// In the other device's daemon too.
    case delivered
    /// Taken by a reader there.
    case read

    var stage: RPC.Stage {
        switch self {
        case .queued: .queued
        case .delivered: .delivered
        case .read: .read
        }
    }
}

/// A received message.
public struct Message: Sendable, Hashable, Identifiable {
    /// The same on both devices.
    public let id: String
    /// The name of a contact, or of a send key.
    public let contact: String
    public let body: [UInt8]
    /// When it arrived, in Unix seconds.
    public let time: Int64
    /// When it was sent, by the sender's clock. Nil from a contact whose dyad does not say.
    public let sent: Int64?
    /// Whether it waited at a relay, rather than coming in a live session.
    public let isLetter: Bool
    /// Whether the message before it has not come.
    public let isAfterGap: Bool
    /// Whether it was written with keys from before a move, which someone else may have.
    public let isUnverified: Bool
    /// Whether it came by a send key, to which nothing can be sent back.
    public let isBySendKey: Bool
    /// The label of `dyad post --from`. The sender chose it, and it proves nothing.
    public let from: String?

    /// Nil unless the body is UTF-8. It is the sender's, and may hold control characters.
    public var text: String? { String(validating: body, as: UTF8.self) }

    init(_ message: RPC.Message) {
        id = message.id
        contact = message.contact
        body = message.body.bytes ?? []
        time = message.time
        sent = message.origin.sent
        isLetter = message.origin.isLetter == true
        isAfterGap = message.origin.isAfterGap
        isUnverified = message.origin.isUnverified
        isBySendKey = message.origin.isBySendKey
        from = message.origin.label
    }
}

/// A security event, or a change of state.
public struct Event: Sendable, Hashable {
    /// Such as `security`, `paired` or `relay`.
    public let name: String
    /// Such as `code-reused`.
    public let kind: String?
    public let contact: String?
    /// For a person.
    public let message: String
    /// The whole object, with the members that only some events have.
    public let json: JSONValue

    init(_ event: Coded<DaemonEvent>) {
        name = event.decoded.name.name
        kind = event.kind?.name
        contact = event.contact
        message = event.message
        json = JSONValue(event.json)
    }
}

/// What went wrong, and what to do about it.
public struct DyadError: Error, Hashable, CustomStringConvertible {
    /// A stable name, such as `no-such-contact`.
    public let kind: String
    public let message: String
    public let hint: String
    /// The exit status that the command line gives this failure.
    public let status: Int32

    public var description: String { "\(message)\nhint: \(hint)" }

    init(_ failure: Failure) {
        kind = failure.kind.name
        message = failure.cause
        hint = failure.remedy
        status = failure.status.rawValue
    }
}
