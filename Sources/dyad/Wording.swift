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
    func line(after lead: String, showsTime: Bool, marksUnverified: Bool = false) -> String {
        var remarks = origin.label.map { [$0] } ?? []
        if showsTime {
            remarks += origin.remarks(timeFormat: "%F %T")
        } else if marksUnverified, origin.isUnverified {
            remarks.append("UNVERIFIED")
        }
        let aside = remarks.isEmpty ? "" : " (\(remarks.joined(separator: ", ")))"
        return (showsTime ? clockTime(time) + " " : "") + "\(lead)\(contact)\(aside): \(body.shown)"
    }

    /// For standard error, so that a contact's line is always NAME: TEXT.
    var warnings: [String] {
        var warnings: [String] = []
        if origin.isAfterGap { warnings.append("the message from \(contact) before \(id) has not come") }
        if origin.isUnverified {
            warnings.append("letter \(id) was written with keys from before a move, so it may not be from \(contact)")
        }
        return warnings
    }
}

extension RPC.Origin {
    /// None for a message that came live.
    func remarks(timeFormat: String) -> [String] {
        guard isLetter == true else { return [] }
        let when = sent.map { "sent " + clockTime($0, format: timeFormat) } ?? "letter"
        return [when] + (isAfterGap ? ["after a gap"] : []) + (isUnverified ? ["UNVERIFIED"] : [])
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
