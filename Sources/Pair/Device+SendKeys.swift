import Basics
import Wire

/// How things stand with one send key.
package struct SendKeyStatus {
    package let id: Contact.ID
    package let name: String
    package let relays: [RelayAddress]
    /// Unix time.
    package let created: Int64
    package let unread: Int
    /// Letters that wait for their predecessor.
    package let waiting: Int

    fileprivate init(_ holder: KeyHolder) {
        id = holder.key.id
        name = holder.key.name
        relays = holder.key.relays
        created = holder.key.incoming.own[0].created
        unread = holder.conversation.unread.count
        waiting = holder.receiver.waitingCount
    }
}

/// Making and revoking send keys. Their names are shared with the contacts'.
extension Device {
    /// The caller must have made sure that our clock is right, since the key starts from yesterday's.
    package func createSendKey(_ name: String, relays: [RelayAddress]) throws(DeviceError) -> SendKey {
        let name = try freeName(name)
        try Self.checkCount(of: relays)
        guard keyHolders.count < Limits.sendKeys else { throw .tooManySendKeys }
        let own = OwnLetterbox(kind: .sendKey, now: now, entropy: entropy)
        let stored = StoredSendKey(id: entropy.number(), name: name, relays: relays.distinct, letterbox: own)
        try storing(context.commit { $0.put(stored) })
        keyHolders[stored.id] = KeyHolder(stored, context: context)
        return SendKey(letterbox: own.letterbox, relays: stored.relays)
    }

    /// Its letterbox is destroyed, with every letter that is unread.
    package func revokeSendKey(_ id: Contact.ID) throws(DeviceError) {
        guard let holder = keyHolders[id] else { throw .contactRemoved }
        try storing(context.commit { $0.remove(holder.key) })
        forget(holder)
    }

    package func sendKeyID(named name: String) -> Contact.ID? {
        guard !keyHolders.isEmpty else { return nil }
        let wanted = Self.key(for: name)
        return keyHolders.values.first { $0.key.name.lowercased() == wanted }?.key.id
    }

    package func sendKeyStatus(of id: Contact.ID) -> SendKeyStatus? { keyHolders[id].map(SendKeyStatus.init) }

    /// By name.
    package var sendKeys: [SendKeyStatus] {
        keyHolders.values.map(SendKeyStatus.init).sorted { $0.name.lowercased() < $1.name.lowercased() }
    }

    /// Those that the holders of send keys ring on that day.
    package func sendKeyBells(on day: Int64) -> [Mailbox] {
        pairings.sendKeys.flatMap { key -> [Mailbox] in
            guard let letterbox = key.incoming.own[0].letterbox.stepped(to: day) else { return [] }
            return key.relays.map(letterbox.bell(on:))
        }
    }
}
