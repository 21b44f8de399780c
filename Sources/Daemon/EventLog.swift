import Basics
import Control

/// What has happened since the daemon started. It holds no message and no key.
struct EventLog {
    /// For security events and for the rest apart, so that noise cannot push an alarm out.
    private static let limit = 1000

    private var alarms = Deque<(serial: Int, event: JSON)>()
    private var others = Deque<(serial: Int, event: JSON)>()
    private var serial = 0
    /// Security events that nobody has listed yet.
    var unseenAlarms = 0

    var all: [JSON] { (Array(alarms) + others).sorted { $0.serial < $1.serial }.map(\.event) }

    mutating func add(_ event: JSON) {
        serial += 1
        if event["event"].string == "security" {
            alarms.append((serial, event))
            unseenAlarms += 1
        } else {
            others.append((serial, event))
        }
        if alarms.count > Self.limit { alarms.popFirst() }
        if others.count > Self.limit { others.popFirst() }
    }
}
