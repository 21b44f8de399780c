import Basics
import Primitives
import Wire

/// Making, naming and removing contacts.
///
/// A pairing is known by the name that its contact will have, since there is no id until it succeeds. Names match in
/// any case, and with any space around them.
extension Device {
    // MARK: Pairing

    /// A new pairing code for a name revokes an unused older one, even if it then cannot be stored. The first relay
    /// ever given becomes the default.
    package func invite(
        _ name: String, relays: [RelayAddress], flags: PairingCode.Flags = [], life: Duration = PairingCode.defaultLife,
        isShort: Bool = false
    ) throws(DeviceError) -> Invitation {
        let older = openInvitation(named: name)
        let name = try freeName(name, exceptFor: older)
        try checkRoom(pairingCodes: invitations.count)
        try checkWays(relays)
        guard (.seconds(1)...PairingCode.lifeLimit).contains(life) else { throw .pairingCodeLifeOutOfRange }
        if flags.contains(.requiresHybrid) { try checkHybrid() }

        let pairingCode = PairingCode(
            flags: flags, expires: now.unixTime + life.seconds, psk: context.entropy.secret(),
            inviterKey: pairings.identity.publicKey, relays: relays.distinct)
        let invitation = Invitation(name: name, pairingCode: pairingCode, isShort: isShort)
        if let older { try storing(older.revoke()) }
        try storing(
            context.commit {
                $0.put(invitation)
                if $0.relays.isEmpty { $0.relays = Array(relays.prefix(1)) }
            })
        invitations.append(Inviting(invitation, device: self))
        return invitation
    }

    /// The pairing code is revoked even if that cannot be stored.
    package func revoke(_ name: String) throws(DeviceError) {
        guard let open = openInvitation(named: name) else { throw .noOpenInvitation(name: name) }
        try storing(open.revoke())
    }

    package func hasOpenInvitation(named name: String) -> Bool { openInvitation(named: name) != nil }

    /// Returns the name as it will be stored. Joining again with the same pairing code goes on waiting. Another one
    /// ends an earlier join under that name, and removes its contact if that was never confirmed.
    @discardableResult
    package func join(_ name: String, pairingCode: PairingCode, requireHybrid: Bool = false) throws(DeviceError)
        -> String
    {
        guard pairingCode.flags.contains(.move) == context.isLink else {
            throw context.isLink ? .pairingCodeIsNotForMove : .pairingCodeIsForMove
        }
        guard pairingCode.inviterKey != pairings.identity.publicKey else { throw .ownPairingCode }
        if requireHybrid || pairingCode.flags.contains(.requiresHybrid) { try checkHybrid() }
        try checkWays(pairingCode.relays)

        if let id = contactID(named: name), let peer = peers[id], let pending = peer.contact.pending {
            if pending.pairingCode == pairingCode { return peer.contact.name }
            try storing(remove(peer))
        }
        if let earlier = joins.first(where: { $0.name.lowercased() == Self.key(for: name) }) {
            drop(earlier)
        }
        let name = try freeName(name)
        try checkRoom(pairingCodes: joins.count)
        joins.append(
            Joining(
                name: name, pairingCode: pairingCode, suites: requireHybrid ? [.hybrid] : context.suites, device: self))
        return name
    }

    /// Stops a join that has not sent message 3. One that has must go on, since the inviter may have stored it.
    package func abandonJoin(_ name: String) {
        for join in joins where join.name == name && join.contactID == nil { join.end() }
    }

    // MARK: Contacts

    package func contactID(named name: String) -> Contact.ID? { names[Self.key(for: name)] }
    package func contact(_ id: Contact.ID) -> Contact? { peers[id]?.contact }

    package func markVerified(_ id: Contact.ID) throws(DeviceError) {
        let peer = try confirmedPeer(id)
        try storing(
            peer.store {
                $0.isVerified = true
                $0.isNewDevice = false
            })
    }

    package func rename(_ id: Contact.ID, to newName: String) throws(DeviceError) {
        let peer = try confirmedPeer(id)
        let oldKey = peer.contact.name.lowercased()
        // A contact's own name is no obstacle to changing its case.
        let name = Self.key(for: newName) == oldKey ? try Self.validName(newName) : try freeName(newName)
        try storing(peer.store { $0.name = name })
        names[oldKey] = nil
        names[name.lowercased()] = id
    }

    package func remove(_ id: Contact.ID) throws(DeviceError) {
        let peer = try peer(id)
        try storing(remove(peer))
        for join in joins where join.contactID == id {
            join.end()
            context.report(.pairingFailed(name: join.name, .revoked))
        }
    }

    func confirmedPeer(_ id: Contact.ID) throws(DeviceError) -> Peer {
        let peer = try peer(id)
        guard peer.contact.pending == nil else { throw .notConfirmed(id) }
        return peer
    }

    // MARK: Checks

    static func checkCount(of relays: [RelayAddress]) throws(DeviceError) {
        guard (1...PairingCode.relayLimit).contains(relays.distinct.count) else { throw .relayCountOutOfRange }
    }

    /// A pairing code needs a relay, or else the local network.
    private func checkWays(_ relays: [RelayAddress]) throws(DeviceError) {
        if relays.isEmpty {
            guard context.usesLAN else { throw .localNetworkOff }
        } else {
            try Self.checkCount(of: relays)
        }
    }

    private func checkRoom(pairingCodes: Int) throws(DeviceError) {
        guard peers.count < Limits.contacts, pairingCodes < Limits.pairingCodes else { throw .noRoomToPair }
    }

    private func checkHybrid() throws(DeviceError) {
        guard context.suites.contains(.hybrid) else { throw .hybridUnavailable }
    }

    // MARK: Names

    /// What two names that match have in common.
    static func key(for name: String) -> String { name.trimmed.lowercased() }

    private func openInvitation(named name: String) -> Inviting? {
        let key = Self.key(for: name)
        return invitations.first { $0.invitation.state == .open && $0.invitation.name.lowercased() == key }
    }

    /// Returns the name as it will be stored, if no contact, send key, join or open invitation but `invitation` has it.
    func freeName(_ text: String, exceptFor invitation: Inviting? = nil) throws(DeviceError) -> String {
        let name = try Self.validName(text)
        let key = name.lowercased()
        let isJoining = joins.contains { $0.name.lowercased() == key }
        guard names[key] == nil, sendKeyID(named: name) == nil, openInvitation(named: name) === invitation, !isJoining
        else { throw .nameTaken(name) }
        return name
    }

    private static func validName(_ text: String) throws(DeviceError) -> String {
        let name = text.trimmed
        // One character can take any number of bytes, so both are limited.
        let hasGoodLength = name.utf8.count <= 1024 && (1...Limits.nameLength).contains(name.count)
        guard hasGoodLength, name.visible() == name, !name.hasPrefix("-") else { throw .badName }
        return name
    }
}
