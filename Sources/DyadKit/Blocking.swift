import Basics
import Glibc

/// Runs work that waits on `socket`. It gets a thread of its own, since a wait can last for days and Swift's pool has
/// only one thread a core. Cancelling shuts the socket down, which wakes the work and tells the other end.
func blocking<Value: Sendable>(on socket: Int32, _ work: @escaping @Sendable () throws -> Value) async throws -> Value {
    do {
        return try await withTaskCancellationHandler {
            try await withCheckedThrowingContinuation { continuation in
                do { try Threads.start { continuation.resume(with: Result(catching: work)) } } catch {
                    continuation.resume(throwing: error)
                }
            }
        } onCancel: {
            shutdown(socket, Int32(SHUT_RDWR))
        }
    } catch let failure as Failure {
        try Task.checkCancellation()
        throw DyadError(failure)
    }
}
