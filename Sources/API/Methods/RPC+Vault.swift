import Basics

/// The lock, and a vault's passcodes, phrase and mode.
extension RPC {
    package struct Lock: SocketMethod {
        package static let name = "lock"
        package static let policy: MethodPolicy = .runsWhileLocked

        package var all = false
        package var force = false
        /// As for `Stop`.
        package var leave = false

        package init() {}

        package init(all: Bool = false, force: Bool = false, leave: Bool = false) {
            self.all = all
            self.force = force
            self.leave = leave
        }

        package mutating func declare(to coder: inout ParameterCoder) {
            coder.flag("all", &all)
            coder.flag("force", &force)
            coder.flag("leave", &leave)
        }

        package struct Result: JSONObject {
            package var isTotal = false

            package init() {}

            package init(isTotal: Bool) {
                self.isTotal = isTotal
            }

            package mutating func declare(to coder: inout ObjectCoder) {
                coder.constant("event", "locked")
                coder.member("all", &isTotal)
            }
        }
    }

    package struct Unlock: SocketMethod {
        package static let name = "unlock"
        package static let policy: MethodPolicy = [.runsWhileLocked, .usesWorker]

        package var passcode = Passcode()
        package var anyForm = false

        package init() {}

        package init(passcode: Passcode, anyForm: Bool = false) {
            self.passcode = passcode
            self.anyForm = anyForm
        }

        package mutating func declare(to coder: inout ParameterCoder) {
            coder.passcode(&passcode)
            coder.flag("any_form", &anyForm)
        }

        package struct Result: JSONObject {
            package init() {}

            package mutating func declare(to coder: inout ObjectCoder) {
                coder.constant("event", "unlocked")
            }
        }
    }

    package struct GetProtection: SocketMethod {
        package static let name = "vault.status"
        package static let policy: MethodPolicy = .runsWhileMoving
        package typealias Result = Protection

        package init() {}

        package mutating func declare(to coder: inout ParameterCoder) {}
    }

    package struct SealToTPM: SocketMethod {
        package static let name = "vault.tpm"
        package static let policy: MethodPolicy = .usesWorker
        package typealias Result = Protection

        package init() {}

        package mutating func declare(to coder: inout ParameterCoder) {}
    }

    package struct RepairIndex: SocketMethod {
        package static let name = "vault.repair"
        package typealias Result = Protection

        package init() {}

        package mutating func declare(to coder: inout ParameterCoder) {}
    }

    /// It changes nothing, and fails if a change of passcodes or phrases would.
    package struct CheckConsent: GuardedMethod {
        package static let name = "vault.consent"
        package static let policy: MethodPolicy = .runsWhileMoving
        package static let passcodeRule = PasscodeRule.ifGuardingKeys
        package typealias Result = Protection

        package var passcode: Passcode?

        package init() {}

        package init(passcode: Passcode? = nil) {
            self.passcode = passcode
        }

        package mutating func declare(to coder: inout ParameterCoder) {
            coder.passcode(&passcode)
        }
    }

    package struct ChangePasscode: GuardedMethod {
        package static let name = "vault.code"
        package static let policy: MethodPolicy = [.runsWhileMoving, .usesWorker]
        package static let passcodeRule = PasscodeRule.ifGuardingKeys
        package typealias Result = Protection

        package var newPasscode = Passcode()
        package var passcode: Passcode?

        package init() {}

        package init(newPasscode: Passcode, passcode: Passcode? = nil) {
            self.newPasscode = newPasscode
            self.passcode = passcode
        }

        package mutating func declare(to coder: inout ParameterCoder) {
            coder.passcode(&newPasscode, prefix: "new_", .newPasscode)
            coder.passcode(&passcode)
        }
    }

    package struct MakeDecoy: GuardedMethod {
        package static let name = "vault.decoy"
        package static let policy: MethodPolicy = .usesWorker
        package static let passcodeRule = PasscodeRule.ifGuardingKeys
        package typealias Result = Protection

        package var newPasscode = Passcode()
        package var passcode: Passcode?

        package init() {}

        package init(newPasscode: Passcode, passcode: Passcode? = nil) {
            self.newPasscode = newPasscode
            self.passcode = passcode
        }

        package mutating func declare(to coder: inout ParameterCoder) {
            coder.passcode(&newPasscode, prefix: "new_", .newPasscode)
            coder.passcode(&passcode)
        }
    }

    package struct SetPanicPasscode: GuardedMethod {
        package static let name = "vault.panic"
        package static let policy: MethodPolicy = .usesWorker
        package static let passcodeRule = PasscodeRule.ifGuardingKeys
        package typealias Result = Protection

        package var newPasscode = Passcode()
        /// That of the decoy which it is to open.
        package var target: Passcode?
        package var passcode: Passcode?

        package init() {}

        package init(newPasscode: Passcode, target: Passcode? = nil, passcode: Passcode? = nil) {
            self.newPasscode = newPasscode
            self.target = target
            self.passcode = passcode
        }

        package mutating func declare(to coder: inout ParameterCoder) {
            coder.passcode(&newPasscode, prefix: "new_", .newPasscode)
            coder.passcode(&target, prefix: "target_")
            coder.passcode(&passcode)
        }
    }

    package struct SetPhrase: GuardedMethod {
        package static let name = "vault.recovery"
        package static let policy: MethodPolicy = .usesWorker
        package static let passcodeRule = PasscodeRule.ifGuardingKeys
        package typealias Result = Protection

        package var phrase = ""
        package var passcode: Passcode?

        package init() {}

        package init(phrase: String, passcode: Passcode? = nil) {
            self.phrase = phrase
            self.passcode = passcode
        }

        package mutating func declare(to coder: inout ParameterCoder) {
            coder.text("phrase", &phrase, .phrase)
            coder.passcode(&passcode)
        }
    }

    package struct RecoverVault: SocketMethod {
        package static let name = "vault.recover"
        package static let policy: MethodPolicy = [.runsWhileLocked, .usesWorker]
        package typealias Result = Protection

        package var phrase = ""
        package var anyForm = false
        package var newPasscode = Passcode()

        package init() {}

        package init(phrase: String, anyForm: Bool = false, newPasscode: Passcode) {
            self.phrase = phrase
            self.anyForm = anyForm
            self.newPasscode = newPasscode
        }

        package mutating func declare(to coder: inout ParameterCoder) {
            coder.text("phrase", &phrase, .phrase)
            coder.flag("any_form", &anyForm)
            coder.passcode(&newPasscode, prefix: "new_", .newPasscode)
        }
    }

    package struct SetMode: GuardedMethod {
        package static let name = "vault.mode"
        package static let policy: MethodPolicy = .usesWorker
        package static let passcodeRule = PasscodeRule.ifGuardingKeys
        package typealias Result = Protection

        /// Without it nothing changes.
        package var hidden: Bool?
        package var passcode: Passcode?

        package init() {}

        package init(hidden: Bool? = nil, passcode: Passcode? = nil) {
            self.hidden = hidden
            self.passcode = passcode
        }

        package mutating func declare(to coder: inout ParameterCoder) {
            coder.flag("hidden", &hidden)
            coder.passcode(&passcode)
        }
    }

    package struct ListAttempts: SocketMethod {
        package static let name = "vault.log"

        package init() {}

        package mutating func declare(to coder: inout ParameterCoder) {}

        package struct Result: JSONObject {
            package var attempts: [Coded<Attempt>] = []

            package init() {}

            package init(attempts: [Attempt]) {
                self.attempts = attempts.map(Coded.init)
            }

            package mutating func declare(to coder: inout ObjectCoder) {
                coder.member("attempts", &attempts)
            }
        }
    }

    package struct VaultMode: Word {
        package static let classic = Self(name: "classic")
        package static let hidden = Self(name: "hidden")

        package let name: String

        package init(name: String) { self.name = name }
    }

    package struct Protection: JSONObject {
        package var hasPasscode = false
        package var mode = VaultMode.classic
        package var hasPhrase = false
        package var hasDecoy = false
        package var hasPanicPasscode = false
        package var isSealedToTPM = false

        package init() {}

        package init(
            hasPasscode: Bool, mode: VaultMode, hasPhrase: Bool, hasDecoy: Bool, hasPanicPasscode: Bool,
            isSealedToTPM: Bool
        ) {
            self.hasPasscode = hasPasscode
            self.mode = mode
            self.hasPhrase = hasPhrase
            self.hasDecoy = hasDecoy
            self.hasPanicPasscode = hasPanicPasscode
            self.isSealedToTPM = isSealedToTPM
        }

        package mutating func declare(to coder: inout ObjectCoder) {
            coder.member("code", &hasPasscode)
            coder.member("mode", &mode)
            coder.member("phrase", &hasPhrase)
            coder.member("decoy", &hasDecoy)
            coder.member("panic", &hasPanicPasscode)
            coder.member("tpm", &isSealedToTPM)
        }
    }

    package struct Attempt: JSONObject {
        package var time: Int64 = 0
        package var succeeded = false

        package init() {}

        package init(time: Int64, succeeded: Bool) {
            self.time = time
            self.succeeded = succeeded
        }

        package mutating func declare(to coder: inout ObjectCoder) {
            coder.member("time", &time)
            coder.member("succeeded", &succeeded)
        }
    }
}
