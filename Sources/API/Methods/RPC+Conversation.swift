import Basics

/// What a chat shows.
extension RPC {
    /// One `Changed` notification follows, when the result is out of date.
    package struct Conversation: SocketMethod {
        package static let name = "conversation"

        package var contact: String?
        package var limit: Int?

        package init() {}

        package init(contact: String? = nil, limit: Int? = nil) {
            self.contact = contact
            self.limit = limit
        }

        package mutating func declare(to coder: inout ParameterCoder) {
            coder.text("contact", &contact, .contactName)
            coder.count("limit", &limit)
        }

        package struct Result: JSONObject {
            package var contacts: [UnreadCount] = []
            /// The send keys that have unread letters.
            package var keys: [UnreadCount] = []
            /// Nil if there are no contacts.
            package var peer: Peer?
            package var messages: [ConversationMessage] = []
            package var events: [DaemonEvent] = []

            package init() {}

            package init(
                contacts: [UnreadCount], keys: [UnreadCount], peer: Peer?, messages: [ConversationMessage],
                events: [DaemonEvent]
            ) {
                self.contacts = contacts
                self.keys = keys
                self.peer = peer
                self.messages = messages
                self.events = events
            }

            package mutating func declare(to coder: inout ObjectCoder) {
                coder.member("contacts", &contacts)
                coder.member("keys", &keys)
                coder.member("contact", &peer)
                coder.member("messages", &messages)
                coder.member("events", &events)
            }
        }
    }

    package struct UnreadCount: JSONObject {
        package var contact = ""
        package var unread = 0

        package init() {}

        package init(contact: String, unread: Int) {
            self.contact = contact
            self.unread = unread
        }

        package mutating func declare(to coder: inout ObjectCoder) {
            coder.member("contact", &contact)
            coder.member("unread", &unread)
        }
    }

    package struct ConversationMessage: JSONObject {
        package var id = ""
        package var time: Int64 = 0
        package var stage = Stage.queued
        package var isOutgoing = false
        package var body = MessageBody()
        package var isLeft = false
        package var origin = Origin()

        package init() {}

        package init(id: String, time: Int64, stage: Stage, isOutgoing: Bool, body: MessageBody) {
            self.id = id
            self.time = time
            self.stage = stage
            self.isOutgoing = isOutgoing
            self.body = body
        }

        package mutating func declare(to coder: inout ObjectCoder) {
            coder.member("id", &id)
            coder.member("time", &time)
            coder.member("state", &stage)
            coder.member("outgoing", &isOutgoing)
            coder.inline(&body)
            coder.memberIfTrue("left", &isLeft)
            coder.inline(&origin)
        }
    }

    package struct Changed: JSONObject, SocketNotification {
        package static let name = "changed"

        package init() {}

        package mutating func declare(to coder: inout ObjectCoder) {
            coder.constant("event", "changed")
        }
    }
}
