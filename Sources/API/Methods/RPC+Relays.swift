import Basics

/// A home's relays, and those of its pairs. No result holds a relay's token.
extension RPC {
    /// For the addresses in one call.
    static let relayLimit = 64

    package struct ListRelays: SocketMethod {
        package static let name = "relay.ls"
        package static let policy: MethodPolicy = .runsWhileMoving

        package init() {}

        package mutating func declare(to coder: inout ParameterCoder) {}

        package struct Result: JSONObject {
            package var relays: [Coded<Relay>] = []

            package init() {}

            package init(relays: [Relay]) {
                self.relays = relays.map(Coded.init)
            }

            package mutating func declare(to coder: inout ObjectCoder) {
                coder.member("relays", &relays)
            }
        }
    }

    package struct AddRelay: SocketMethod {
        package static let name = "relay.add"
        package typealias Result = Relay

        package var relay = ""
        package var force = false

        package init() {}

        package init(relay: String, force: Bool = false) {
            self.relay = relay
            self.force = force
        }

        package mutating func declare(to coder: inout ParameterCoder) {
            coder.text("relay", &relay, .relay)
            coder.flag("force", &force)
        }
    }

    package struct RemoveRelay: SocketMethod {
        package static let name = "relay.rm"

        package var relay = ""

        package init() {}

        package init(relay: String) {
            self.relay = relay
        }

        package mutating func declare(to coder: inout ParameterCoder) {
            coder.text("relay", &relay, .relay)
        }

        package struct Result: JSONObject {
            package var relay = ""
            package var isInUse = false

            package init() {}

            package init(relay: String, isInUse: Bool) {
                self.relay = relay
                self.isInUse = isInUse
            }

            package mutating func declare(to coder: inout ObjectCoder) {
                coder.member("relay", &relay)
                coder.member("in_use", &isInUse)
            }
        }
    }

    package struct TestRelays: SocketMethod {
        package static let name = "relay.test"
        package static let policy: MethodPolicy = .runsWhileMoving

        /// Without any, all are tested.
        package var relays: [String] = []

        package init() {}

        package init(relays: [String] = []) {
            self.relays = relays
        }

        package mutating func declare(to coder: inout ParameterCoder) {
            coder.texts("relays", &relays, .relay, atMost: RPC.relayLimit)
        }

        package struct Result: JSONObject {
            package var relays: [Coded<RelayTest>] = []

            package init() {}

            package init(relays: [RelayTest]) {
                self.relays = relays.map(Coded.init)
            }

            package mutating func declare(to coder: inout ObjectCoder) {
                coder.member("relays", &relays)
            }
        }
    }

    package struct ReplaceRelay: SocketMethod {
        package static let name = "relay.replace"

        package var old = ""
        package var new = ""
        package var force = false

        package init() {}

        package init(old: String, new: String, force: Bool = false) {
            self.old = old
            self.new = new
            self.force = force
        }

        package mutating func declare(to coder: inout ParameterCoder) {
            coder.text("old", &old, .relay)
            coder.text("new", &new, .relay)
            coder.flag("force", &force)
        }

        package struct Result: JSONObject {
            package var relay = ""
            package var pairCount = 0
            /// The send keys that name the old relay. They are printed text, which nothing can change.
            package var keys: [String] = []

            package init() {}

            package init(relay: String, pairCount: Int, keys: [String]) {
                self.relay = relay
                self.pairCount = pairCount
                self.keys = keys
            }

            package mutating func declare(to coder: inout ObjectCoder) {
                coder.member("relay", &relay)
                coder.member("pairs", &pairCount)
                coder.member("keys", &keys)
            }
        }
    }

    package struct ProposeRelays: SocketMethod {
        package static let name = "relay.propose"

        package var contact = ""
        package var relays: [String] = []

        package init() {}

        package init(contact: String, relays: [String] = []) {
            self.contact = contact
            self.relays = relays
        }

        package mutating func declare(to coder: inout ParameterCoder) {
            coder.text("contact", &contact, .contactName)
            coder.texts("relays", &relays, .relay, atMost: RPC.relayLimit)
        }

        package struct Result: JSONObject {
            package var contact = ""
            package var proposed: [String] = []

            package init() {}

            package init(contact: String, proposed: [String]) {
                self.contact = contact
                self.proposed = proposed
            }

            package mutating func declare(to coder: inout ObjectCoder) {
                coder.member("contact", &contact)
                coder.member("proposed", &proposed)
            }
        }
    }

    package struct AnswerRelays: SocketMethod {
        package static let name = "relay.answer"

        package var contact = ""
        package var accept = false

        package init() {}

        package init(contact: String, accept: Bool = false) {
            self.contact = contact
            self.accept = accept
        }

        package mutating func declare(to coder: inout ParameterCoder) {
            coder.text("contact", &contact, .contactName)
            coder.flag("accept", &accept)
        }

        package struct Result: JSONObject {
            package var contact = ""
            package var relays: [String] = []

            package init() {}

            package init(contact: String, relays: [String]) {
                self.contact = contact
                self.relays = relays
            }

            package mutating func declare(to coder: inout ObjectCoder) {
                coder.member("contact", &contact)
                coder.member("relays", &relays)
            }
        }
    }

    package struct RelayState: Word {
        package static let untried = Self(name: "untried")
        package static let up = Self(name: "up")
        package static let down = Self(name: "down")

        package let name: String

        package init(name: String) { self.name = name }
    }

    package struct Relay: JSONObject {
        package var address = ""
        package var isConfigured = false
        package var hasToken = false
        package var state = RelayState.untried
        package var problem: String?

        package init() {}

        package init(address: String, isConfigured: Bool, hasToken: Bool, state: RelayState, problem: String?) {
            self.address = address
            self.isConfigured = isConfigured
            self.hasToken = hasToken
            self.state = state
            self.problem = problem
        }

        package mutating func declare(to coder: inout ObjectCoder) {
            coder.member("relay", &address)
            coder.member("configured", &isConfigured)
            coder.member("token", &hasToken)
            coder.member("state", &state)
            coder.member("problem", &problem)
        }
    }

    package struct RelayTest: JSONObject {
        package var relay = ""
        package var isOK = false
        package var milliseconds: Int64 = 0
        package var error: Failure?

        package init() {}

        package init(relay: String, isOK: Bool, milliseconds: Int64, error: Failure?) {
            self.relay = relay
            self.isOK = isOK
            self.milliseconds = milliseconds
            self.error = error
        }

        package mutating func declare(to coder: inout ObjectCoder) {
            coder.member("relay", &relay)
            coder.member("ok", &isOK)
            coder.member("milliseconds", &milliseconds)
            coder.member("error", &error)
        }
    }
}
