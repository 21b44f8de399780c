import API
import Basics

/// A conversation laid out in rows, and the part of it that is on screen.
struct Transcript {
    private struct Place: Equatable {
        let id: String
        let line: Int
    }

    private enum Entry {
        case message(RPC.ConversationMessage)
        case event(DaemonEvent)

        var time: Int64 {
            switch self {
            case .message(let message): message.time
            case .event(let event): event.time
            }
        }

        /// An event has none of its own, so it goes by its time and text.
        var id: String {
            switch self {
            case .message(let message): message.id
            case .event(let event): "\(event.time) \(event.message)"
            }
        }

        var isUnread: Bool { if case .message(let message) = self { message.stage == .unread } else { false } }
    }

    private var rows: [(place: Place, text: String, isUnread: Bool)] = []
    /// The top row while scrolled back. Nil follows the newest message.
    private var anchor: Place?

    var isScrolled: Bool { anchor != nil }

    mutating func lay(out picture: RPC.Conversation.Result, columns: Int) {
        let peer = picture.peer?.contact.name ?? ""
        let indent = 6 + min(max(peer.width, 3), max(3, columns / 5)) + 2
        let events = picture.events.filter { event in
            // A request has its own place, above the input, for as long as it waits.
            guard event.kind != .safeRequested else { return false }
            return event.name == .security || event.contact == nil || event.contact == peer
        }
        let entries = (events.map(Entry.event) + picture.messages.map(Entry.message)).enumerated().sorted {
            ($0.element.time, $0.offset) < ($1.element.time, $1.offset)
        }
        rows = entries.flatMap { _, entry in
            let id = entry.id
            let lines = Self.rows(for: entry, peer: peer, indent: indent, columns: max(2, columns - indent))
            return lines.enumerated().map { (Place(id: id, line: $0), $1, entry.isUnread) }
        }
    }

    /// Returns whether it hit the top, where older messages may be fetched.
    mutating func scroll(by change: Int, height: Int) -> Bool {
        let top = max(0, top(height: height) + change)
        anchor = top < rows.count - height ? rows[top].place : nil
        return top == 0
    }

    mutating func follow() { anchor = nil }

    /// The rows to show, and the unread messages among them. It never scrolls past an unread message by itself, so a
    /// message counts as read only once it has been on screen.
    mutating func view(height: Int) -> (rows: [String], unread: [String]) {
        if anchor == nil, let first = rows.firstIndex(where: \.isUnread), first < rows.count - height {
            anchor = rows[first].place
        }
        let shown = rows.dropFirst(top(height: height)).prefix(height)
        var seen: Set<String> = []
        let unread = shown.filter { $0.isUnread && seen.insert($0.place.id).inserted }.map(\.place.id)
        return (
            Array(repeating: "", count: height - shown.count) + shown.map(\.text),
            unread
        )
    }

    private func top(height: Int) -> Int {
        let last = max(0, rows.count - height)
        guard let anchor else { return last }
        // If its message has expired, so has everything before it.
        return min(last, rows.lastIndex { $0.place.id == anchor.id && $0.place.line <= anchor.line } ?? 0)
    }

    private static func rows(for entry: Entry, peer: String, indent: Int, columns: Int) -> [String] {
        let who: String
        let style: Style
        let lines: [String]
        switch entry {
        case .event(let event):
            who = event.name == .safe ? "--" : "!!"
            style = event.name == .safe ? .plain : .alarm
            lines = wrap(event.message, to: columns).map { style($0) }
        case .message(let message) where message.isOutgoing:
            who = "you"
            style = .us
            let mark = message.isLeft && message.stage == .queued ? "left" : message.stage.name
            lines = appending(mark, to: wrap(message.body.shown, to: columns), columns: columns)
        case .message(let message):
            who = peer
            style = .them
            let remarks = message.origin.remarks(timeFormat: "%a %H:%M").joined(separator: ", ")
            let aside = remarks.isEmpty ? [] : wrap("(\(remarks))", to: columns)
            let asideStyle = message.origin.isUnverified ? Style.alarm : .faint
            lines = wrap(message.body.shown, to: columns) + aside.map { asideStyle($0) }
        }
        let head = Style.faint(clockTime(entry.time, format: "%H:%M")) + " " + style(who.fitted(to: indent - 8)) + "  "
        return lines.enumerated().map { ($0 == 0 ? head : String(repeating: " ", count: indent)) + $1 }
    }

    private static func wrap(_ text: String, to columns: Int) -> [String] {
        var lines = text.wrapped(to: columns)
        if lines.count > 1, lines.last == "" { lines.removeLast() }
        return lines
    }

    /// Puts the mark at the right edge of the last line, or of a new one if there is no room.
    private static func appending(_ mark: String, to lines: [String], columns: Int) -> [String] {
        var lines = lines
        if (lines.last?.width ?? 0) + mark.count + 2 > columns { lines.append("") }
        let last = lines.count - 1
        lines[last] = lines[last].fitted(to: max(lines[last].width, columns - mark.count)) + Style.faint(mark)
        return lines
    }
}
