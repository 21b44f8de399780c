import Basics
import Conversation
import Primitives
import Vault

/// A vault, and the device that runs on its pairings.
struct Tenant {
    /// Nil until a code opens one, and after `lock --all`. An empty device then stands in.
    let vault: Vault?
    let device: Device

    /// Any but a stored vault starts with `proxy`, so that a mistyped code does not lead past it.
    init(_ vault: Vault?, proxy: String? = nil) throws(Failure) {
        self.vault = vault
        var pairings = try vault?.pairings(Pairings.init) ?? Pairings(entropy: SystemEntropy())
        if vault?.isStored != true { pairings.settings[Setting.proxy.key] = proxy }
        device = Device(
            pairings, canRunHybrid: MLKEM.isAvailable, entropy: SystemEntropy(), now: Daemon.moment,
            store: vault.map(VaultFiles.init)
        ) { pairings throws(Failure) in
            guard let vault else { throw .locked }
            try vault.save(pairings: pairings.encoded)
        }
    }
}

/// What can be asked of a device without changing it.
protocol DeviceView {
    var pairings: Pairings { get }
    var moveStatus: MoveStatus? { get }
    var movedBytes: Int64 { get }
    func contact(_ id: Contact.ID) -> Contact?
    func contact(named name: String) throws(Failure) -> Contact
    func status(of id: Contact.ID) -> PeerStatus?
    func unread(from contact: Contact.ID?, after arrival: UInt64, limit: Int, skipping: (Contact.ID, MessageID) -> Bool)
        -> [Message]
    func outbox(of contact: Contact.ID) -> [OutgoingMessage]
    func body(of message: OutgoingMessage) -> Bytes
    func history(of contact: Contact.ID) -> [Message]
    func wantsBulk(for contact: Contact.ID) -> Bool
}

extension DeviceView {
    func unread(from contact: Contact.ID, limit: Int) -> [Message] {
        unread(from: contact, after: 0, limit: limit) { _, _ in false }
    }
}

extension Device: DeviceView {}
