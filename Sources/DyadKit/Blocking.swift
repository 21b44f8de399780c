import Basics
import Glibc

/// Runs work that waits on `socket`. It gets a thread of its own, since a wait can last for days and Swift's pool has
/// only one thread a core. Cancelling shuts the socket down, which wakes the work and tells the other end.
func blocking<Value: Sendable>(on socket: Int32, _ work: @escaping @Sendable () throws -> Value) async throws -> Value {
    do {
        return try await withTaskCancellationHandler {
            try await withCheckedThrowingContinuation { continuation in
                let job = Job { continuation.resume(with: Result(catching: work)) }
                do { try job.start() } catch { continuation.resume(throwing: error) }
            }
        } onCancel: {
            shutdown(socket, Int32(SHUT_RDWR))
        }
    } catch let failure as Failure {
        try Task.checkCancellation()
        throw DyadError(failure)
    }
}

private final class Job {
    private let body: @Sendable () -> Void

    init(_ body: @escaping @Sendable () -> Void) { self.body = body }

    func start() throws(Failure) {
        var thread = pthread_t()
        let reference = Unmanaged.passRetained(self)
        let code = pthread_create(
            &thread, nil,
            { pointer in
                if let pointer { Unmanaged<Job>.fromOpaque(pointer).takeRetainedValue().body() }
                return nil
            }, reference.toOpaque())
        guard code == 0 else {
            reference.release()
            throw .system("start a thread", code: code)
        }
        pthread_detach(thread)
    }
}
