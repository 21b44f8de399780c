import Basics
import Glibc

/// Generous, because it is only ever reached by a test that fails.
let defaultPatience = Duration.seconds(30)

struct TimedOut: Error, CustomStringConvertible {
    let description: String
    init(waitingFor what: String) { description = "timed out waiting for \(what)" }
}

/// Polls until the condition holds, and throws if it never does.
func eventually(
    _ what: String = "a condition", within patience: Duration = defaultPatience, file: String = #fileID,
    line: Int = #line, _ condition: () throws -> Bool
) throws {
    let deadline = System.now + patience
    var pause: useconds_t = 1000
    while try !condition() {
        guard System.now < deadline else { throw TimedOut(waitingFor: "\(what) at \(file):\(line)") }
        usleep(pause)
        pause = min(pause * 2, 50_000)
    }
}
