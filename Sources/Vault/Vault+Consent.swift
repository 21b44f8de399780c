import Basics

extension Vault {
    /// Shows that its owner is present. It counts as an attempt, and another vault's code or a panic code is just wrong.
    package func confirm(_ code: Code, at now: Int64) throws(Failure) {
        guard try gate.target(of: code, at: now).isSame(as: self) else { throw .wrongCode }
        try gate.conclude(succeeded: true)
    }
}
