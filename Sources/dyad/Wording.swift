import API
import Basics
import Glibc

// How values that several commands show read.

extension RPC.Peer {
    var connectionInWords: String {
        switch (connection, path) {
        case (.connected, .lan): "connected by LAN"
        case (.connected, .relay): "connected by relay"
        default: connection.name
        }
    }
}

extension RPC.Message {
    /// As `recv` and `history` show it. The `lead` stands before the name.
    func line(after lead: String, showsTime: Bool) -> String {
        (showsTime ? clockTime(time) + " " : "") + "\(lead)\(contact): \(body.shown)"
    }
}

func inWords(seconds: Int64) -> String { Quantities.describe(.seconds(seconds)) }

/// How long ago a Unix time was, roughly.
func ago(_ time: Int64) -> String {
    let seconds = max(0, System.unixTime - time)
    let unit: Int64 = [86400, 3600, 60].first { seconds >= 2 * $0 } ?? 1
    return inWords(seconds: seconds / unit * unit) + " ago"
}

/// A Unix time, in the local zone.
func clockTime(_ time: Int64, format: String = "%F %T") -> String {
    var seconds = time_t(time)
    var parts = tm()
    var text = [CChar](repeating: 0, count: 64)
    localtime_r(&seconds, &parts)
    let count = strftime(&text, text.count, format, &parts)
    return String(decoding: text[..<count].map { UInt8(bitPattern: $0) }, as: UTF8.self)
}
