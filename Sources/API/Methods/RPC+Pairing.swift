import Basics

/// Pairing, and the list of contacts.
extension RPC {
    package struct Invite: SocketMethod {
        package static let name = "invite"

        package var contact = ""
        package var relays: [String] = []
        package var noRelay = false
        /// In seconds.
        package var ttl: Int?
        package var exclusive = false
        package var requirePQ = false
        /// Asks for a `PairingOutcome` notification. Hanging up before it revokes the pairing code.
        package var wait = false
        /// The result's code is then four words, and `ttl` is their life.
        package var short = false

        package init() {}

        package init(
            contact: String, relays: [String] = [], noRelay: Bool = false, ttl: Int? = nil, exclusive: Bool = false,
            requirePQ: Bool = false, wait: Bool = false, short: Bool = false
        ) {
            self.contact = contact
            self.relays = relays
            self.noRelay = noRelay
            self.ttl = ttl
            self.exclusive = exclusive
            self.requirePQ = requirePQ
            self.wait = wait
            self.short = short
        }

        package mutating func declare(to coder: inout ParameterCoder) {
            coder.text("contact", &contact, .newName)
            coder.texts("relays", &relays, .relay, atMost: RPC.relayLimit)
            coder.flag("no_relay", &noRelay)
            coder.count("ttl", &ttl)
            coder.flag("exclusive", &exclusive)
            coder.flag("require_pq", &requirePQ)
            coder.flag("wait", &wait)
            coder.flag("short", &short)
        }

        package struct Result: JSONObject {
            package var pairingCode = ""
            package var expires: Int64 = 0
            package var contact = ""
            /// What the joiner must do before a short code can work.
            package var warning: String?

            package init() {}

            package init(pairingCode: String, expires: Int64, contact: String, warning: String? = nil) {
                self.pairingCode = pairingCode
                self.expires = expires
                self.contact = contact
                self.warning = warning
            }

            package mutating func declare(to coder: inout ObjectCoder) {
                coder.constant("event", "code")
                coder.member("code", &pairingCode)
                coder.member("expires", &expires)
                coder.member("contact", &contact)
                coder.memberIfPresent("warning", &warning)
            }
        }
    }

    package struct CancelInvitation: SocketMethod {
        package static let name = "invite.cancel"

        package var contact = ""

        package init() {}

        package init(contact: String) {
            self.contact = contact
        }

        package mutating func declare(to coder: inout ParameterCoder) {
            coder.text("contact", &contact, .name(else: .noSuchCode))
        }

        package struct Result: JSONObject {
            package var contact = ""

            package init() {}

            package init(contact: String) {
                self.contact = contact
            }

            package mutating func declare(to coder: inout ObjectCoder) {
                coder.constant("event", "cancelled")
                coder.member("contact", &contact)
            }
        }
    }

    package struct Join: SocketMethod {
        package static let name = "join"
        package typealias Result = Paired

        package var contact = ""
        /// A long one or a short one.
        package var pairingCode = ""
        package var requirePQ = false
        /// For a short code that names none: `HOST[:PORT][/PREFIX]`, or a whole address.
        package var relay: String?

        package init() {}

        package init(contact: String, pairingCode: String, requirePQ: Bool = false, relay: String? = nil) {
            self.contact = contact
            self.pairingCode = pairingCode
            self.requirePQ = requirePQ
            self.relay = relay
        }

        package mutating func declare(to coder: inout ParameterCoder) {
            coder.text("contact", &contact, .newName)
            coder.text("code", &pairingCode, .pairingCode)
            coder.flag("require_pq", &requirePQ)
            coder.text("relay", &relay, .relay)
        }
    }

    package struct Verify: SocketMethod {
        package static let name = "verify"

        package var contact = ""
        /// Without it nothing changes.
        package var sas: String?

        package init() {}

        package init(contact: String, sas: String? = nil) {
            self.contact = contact
            self.sas = sas
        }

        package mutating func declare(to coder: inout ParameterCoder) {
            coder.text("contact", &contact, .contactName)
            coder.text("sas", &sas, .sas)
        }

        package struct Result: JSONObject {
            package var contact = Contact()
            package var sas = ""
            package var words = ""

            package init() {}

            package init(contact: Contact, sas: String, words: String) {
                self.contact = contact
                self.sas = sas
                self.words = words
            }

            package mutating func declare(to coder: inout ObjectCoder) {
                coder.inline(&contact)
                coder.member("sas", &sas)
                coder.member("words", &words)
            }
        }
    }

    package struct ListContacts: SocketMethod {
        package static let name = "contacts"

        package init() {}

        package mutating func declare(to coder: inout ParameterCoder) {}

        package struct Result: JSONObject {
            package var contacts: [Coded<Contact>] = []

            package init() {}

            package init(contacts: [Contact]) {
                self.contacts = contacts.map(Coded.init)
            }

            package mutating func declare(to coder: inout ObjectCoder) {
                coder.member("contacts", &contacts)
            }
        }
    }

    package struct RenameContact: SocketMethod {
        package static let name = "rename"
        package typealias Result = Contact

        package var contact = ""
        package var newName = ""

        package init() {}

        package init(contact: String, newName: String) {
            self.contact = contact
            self.newName = newName
        }

        package mutating func declare(to coder: inout ParameterCoder) {
            coder.text("contact", &contact, .contactName)
            coder.text("name", &newName, .newName)
        }
    }

    package struct RemoveContact: SocketMethod {
        package static let name = "remove"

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
            package var warning: String?

            package init() {}

            package init(contact: String, warning: String? = nil) {
                self.contact = contact
                self.warning = warning
            }

            package mutating func declare(to coder: inout ObjectCoder) {
                coder.constant("event", "removed")
                coder.member("contact", &contact)
                coder.memberIfPresent("warning", &warning)
            }
        }
    }

    package struct Suite: Word {
        package static let hybrid = Self(name: "hybrid")
        package static let classical = Self(name: "classical")

        package let name: String

        package init(name: String) { self.name = name }
    }

    package struct PairState: Word {
        package static let paired = Self(name: "paired")
        package static let pending = Self(name: "pending")

        package let name: String

        package init(name: String) { self.name = name }
    }

    package struct Contact: JSONObject {
        package var name = ""
        package var isVerified = false
        package var suite = Suite.classical
        package var state = PairState.paired
        package var isExclusive = false
        /// It has moved, and is not verified since.
        package var isNewDevice = false

        package init() {}

        package init(
            name: String, isVerified: Bool, suite: Suite, state: PairState, isExclusive: Bool, isNewDevice: Bool
        ) {
            self.name = name
            self.isVerified = isVerified
            self.suite = suite
            self.state = state
            self.isExclusive = isExclusive
            self.isNewDevice = isNewDevice
        }

        package mutating func declare(to coder: inout ObjectCoder) {
            coder.member("contact", &name)
            coder.member("verified", &isVerified)
            coder.member("suite", &suite)
            coder.member("state", &state)
            coder.member("exclusive", &isExclusive)
            coder.member("new_device", &isNewDevice)
        }
    }

    package struct Paired: JSONObject {
        package var contact = ""
        package var sas = ""
        package var suite = Suite.classical
        package var words = ""

        package init() {}

        package init(contact: String, sas: String, suite: Suite, words: String) {
            self.contact = contact
            self.sas = sas
            self.suite = suite
            self.words = words
        }

        package mutating func declare(to coder: inout ObjectCoder) {
            coder.constant("event", "paired")
            coder.member("contact", &contact)
            coder.member("sas", &sas)
            coder.member("suite", &suite)
            coder.member("words", &words)
        }
    }
}
