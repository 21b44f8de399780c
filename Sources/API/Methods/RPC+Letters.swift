import Basics

/// Letters, and the send keys with which a sender that has no home writes them.
extension RPC {
    /// How a received message came. One that we sent has none of these members.
    package struct Origin: JSONObject {
        package var isLetter: Bool?
        /// By the sender's clock.
        package var sent: Int64?
        /// The message before it has not come.
        package var isAfterGap = false
        /// It came by a letterbox from before a move.
        package var isUnverified = false
        package var isBySendKey = false
        /// The sender chose it, and it proves nothing.
        package var label: String?

        package init() {}

        package mutating func declare(to coder: inout ObjectCoder) {
            coder.memberIfPresent("letter", &isLetter)
            coder.memberIfPresent("sent", &sent)
            coder.memberIfTrue("after_gap", &isAfterGap)
            coder.memberIfTrue("unverified", &isUnverified)
            coder.memberIfTrue("send_key", &isBySendKey)
            coder.memberIfPresent("from", &label)
        }
    }

    /// Leaves messages as letters now, rather than when they have waited. `MessageState` notifications follow, until
    /// each is left, is delivered or fails.
    package struct LeaveMessages: SocketMethod {
        package static let name = "leave"
        package static let idLimit = 1 << 18
        package typealias Result = Empty

        package var ids: [String] = []

        package init() {}

        package init(ids: [String]) {
            self.ids = ids
        }

        package mutating func declare(to coder: inout ParameterCoder) {
            coder.texts("ids", &ids, .messageID, atMost: Self.idLimit)
        }
    }

    package struct CreateKey: SocketMethod {
        package static let name = "key.create"

        package var contact = ""
        package var relays: [String] = []

        package init() {}

        package init(contact: String, relays: [String]) {
            self.contact = contact
            self.relays = relays
        }

        package mutating func declare(to coder: inout ParameterCoder) {
            coder.text("contact", &contact, .contactName)
            coder.texts("relays", &relays, .relay, atMost: RPC.relayLimit)
        }

        package struct Result: JSONObject {
            package var contact = ""
            package var key = ""
            /// Why one of its relays could not hold a letter now.
            package var warning: String?

            package init() {}

            package init(contact: String, key: String, warning: String?) {
                self.contact = contact
                self.key = key
                self.warning = warning
            }

            package mutating func declare(to coder: inout ObjectCoder) {
                coder.constant("event", "key")
                coder.member("contact", &contact)
                coder.member("key", &key)
                coder.memberIfPresent("warning", &warning)
            }
        }
    }

    package struct ListKeys: SocketMethod {
        package static let name = "key.ls"

        /// Only the key of that name.
        package var contact: String?

        package init() {}

        package init(contact: String?) {
            self.contact = contact
        }

        package mutating func declare(to coder: inout ParameterCoder) {
            coder.text("contact", &contact, .contactName)
        }

        package struct Result: JSONObject {
            package var keys: [Coded<Key>] = []

            package init() {}

            package init(keys: [Key]) {
                self.keys = keys.map(Coded.init)
            }

            package mutating func declare(to coder: inout ObjectCoder) {
                coder.member("keys", &keys)
            }
        }
    }

    package struct RevokeKey: SocketMethod {
        package static let name = "key.revoke"

        package var contact = ""

        package init() {}

        package init(contact: String) {
            self.contact = contact
        }

        package mutating func declare(to coder: inout ParameterCoder) {
            coder.text("contact", &contact, .contactName)
        }

        package struct Result: JSONObject {
            package var contact = ""

            package init() {}

            package init(contact: String) {
                self.contact = contact
            }

            package mutating func declare(to coder: inout ObjectCoder) {
                coder.constant("event", "revoked")
                coder.member("contact", &contact)
            }
        }
    }

    /// A send key, without its text.
    package struct Key: JSONObject {
        package var contact = ""
        package var created: Int64 = 0
        package var relays: [String] = []
        package var unread = 0
        /// Letters that wait for an earlier one.
        package var waitingLetters = 0
        /// Why its letters cannot be fetched.
        package var stuck: String?

        package init() {}

        package init(
            contact: String, created: Int64, relays: [String], unread: Int, waitingLetters: Int, stuck: String?
        ) {
            self.contact = contact
            self.created = created
            self.relays = relays
            self.unread = unread
            self.waitingLetters = waitingLetters
            self.stuck = stuck
        }

        package mutating func declare(to coder: inout ObjectCoder) {
            coder.member("contact", &contact)
            coder.member("created", &created)
            coder.member("relays", &relays)
            coder.member("unread", &unread)
            coder.member("waiting_letters", &waitingLetters)
            coder.member("stuck", &stuck)
        }
    }
}
