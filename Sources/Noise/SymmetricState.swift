import Basics
import Primitives

/// Noise §5.2, with the specification's names.
struct SymmetricState {
    private var cipher: CipherState?
    private var chainingKey: Secret
    private(set) var hash: Bytes

    init(protocolName: String) {
        let name = Bytes(protocolName.utf8)
        hash =
            name.count <= SHA256.size ? name + Bytes(repeating: 0, count: SHA256.size - name.count) : SHA256.hash(name)
        chainingKey = Secret(copying: hash)
    }

    /// What encryption adds at this point of the handshake.
    var overhead: Int { cipher == nil ? 0 : ChaChaPoly.tagSize }

    mutating func mixKey(_ input: Secret) {
        let output = HKDF.blocks(2, salt: chainingKey, input: input)
        chainingKey = output[0]
        cipher = CipherState(key: output[1])
    }

    mutating func mixHash(_ data: Bytes) { hash = SHA256.hash(hash + data) }

    mutating func mixKeyAndHash(_ input: Secret) {
        let output = HKDF.blocks(3, salt: chainingKey, input: input)
        chainingKey = output[0]
        mixHash(output[1].revealed)
        cipher = CipherState(key: output[2])
    }

    mutating func encryptAndHash(_ plaintext: Bytes) throws(NoiseError) -> Bytes {
        let ciphertext = try cipher?.encrypt(plaintext, authenticating: hash) ?? plaintext
        mixHash(ciphertext)
        return ciphertext
    }

    mutating func decryptAndHash(_ ciphertext: Bytes) throws(NoiseError) -> Bytes {
        let plaintext = try cipher?.decrypt(ciphertext, authenticating: hash) ?? ciphertext
        mixHash(ciphertext)
        return plaintext
    }

    /// The hash stays, since it is no secret and callers bind to it.
    mutating func forgetKeys() { (cipher, chainingKey) = (nil, Secret(copying: [])) }

    func split() -> (CipherState, CipherState) {
        let output = HKDF.blocks(2, salt: chainingKey, input: Secret(copying: []))
        return (CipherState(key: output[0]), CipherState(key: output[1]))
    }
}
