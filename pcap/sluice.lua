-- What Wireshark lacks: RoCEv2's CNP, the headers of OCP MRC 1.0, and Sluice's telemetry and credits.
--     wireshark -X lua_script:sluice.lua capture.pcapng

local ROCE_PORT, TELEMETRY_TYPE, MAC_CONTROL_TYPE = 4791, 0x88B6, 0x8808
local BTH_SIZE, USUAL_HOPS, TAG_SIZE = 12, 5, 20
local CNP, ACKNOWLEDGE, SACK, NACK, PROBE, NOTICE = 0x81, 0xD1, 0xDC, 0xDD, 0xDE, 0xE0

local MRC_OPCODES = {
  [0xC6] = "WRITE First", [0xC7] = "WRITE Middle", [0xC8] = "WRITE Last", [0xC9] = "WRITE Last with Immediate",
  [0xCA] = "WRITE Only", [0xCB] = "WRITE Only with Immediate",
  [ACKNOWLEDGE] = "Acknowledge", [SACK] = "SACK", [NACK] = "NACK", [PROBE] = "Probe",
}
local NACK_REASONS = { [0x01] = "trimmed", [0x02] = "trimmed at the last hop", [0x0B] = "outside the window", [0x19] = "unexpected" }

local cnp = Proto("cnp", "RoCEv2 Congestion Notification Packet")
local mrc = Proto("mrc", "Multipath Reliable Connection")
local telemetry = Proto("sluice_int", "Sluice in-band telemetry")
local credit = Proto("sluice_credit", "Sluice credit report")

-- Each row is an offset, a size and a field.
local function add_fields(tree, buffer, start, rows)
  for _, row in ipairs(rows) do
    if start + row[1] + row[2] <= buffer:len() then tree:add(row[3], buffer(start + row[1], row[2])) end
  end
end

local F = ProtoField
local CNP_FIELDS = { { 5, 3, F.uint24("cnp.qp", "Queue pair to slow down", base.HEX) } }
local BTH = {
  { 0, 1, F.uint8("mrc.opcode", "Opcode", base.HEX, MRC_OPCODES) },
  { 5, 3, F.uint24("mrc.qp", "Destination queue pair", base.HEX) },
  { 8, 1, F.bool("mrc.ack_request", "Acknowledge request", 8, nil, 0x80) },
  { 8, 1, F.bool("mrc.retransmission", "Retransmission", 8, nil, 0x20) },
  { 9, 3, F.uint24("mrc.psn", "PSN") },
}
local WRITE = {
  { 0, 2, F.uint16("mrc.rqmsn", "Receive queue message number") },
  { 2, 2, F.uint16("mrc.msn", "Message number") },
  { 4, 8, F.uint64("mrc.address", "Virtual address", base.HEX) },
  { 12, 4, F.uint32("mrc.key", "Remote key", base.HEX) },
  { 16, 4, F.uint32("mrc.length", "DMA length") },
}
local ENDS = {
  { 8, 2, F.uint16("mrc.requester", "Requester", base.HEX) },
  { 10, 2, F.uint16("mrc.responder", "Responder", base.HEX) },
}
local EXTENSIONS = {
  [ACKNOWLEDGE] = { { 0, 1, F.uint8("mrc.syndrome", "Syndrome", base.HEX) } },
  [SACK] = {
    { 1, 1, F.uint8("mrc.sack.marked", "Congestion mark", base.DEC, nil, 0x60) },
    { 1, 1, F.bool("mrc.sack.probe", "Answers a probe", 8, nil, 0x02) },
    { 2, 2, F.int16("mrc.sack.trigger", "Offset of the PSN that drew it") },
    { 6, 2, F.uint16("mrc.sack.entropy", "Entropy (UDP source port)") },
    { 13, 3, F.uint24("mrc.sack.cumulative", "Cumulative PSN") },
    { 18, 2, F.int16("mrc.sack.offset", "Bitmap offset") },
    { 20, 8, F.uint64("mrc.sack.bitmap", "Bitmap", base.HEX) },
    { 28, 2, F.uint16("mrc.sack.service_time", "Service time (128 ns)") },
    { 30, 2, F.uint16("mrc.sack.out_of_order", "Out of order", base.DEC, nil, 0x7FFF) },
    { 33, 3, F.uint24("mrc.sack.received", "Received (256 B)") },
  },
  [NACK] = {
    { 2, 1, F.uint8("mrc.nack.reason", "Reason", base.HEX, NACK_REASONS) },
    { 6, 2, F.uint16("mrc.nack.entropy", "Entropy (UDP source port)") },
    { 13, 3, F.uint24("mrc.nack.psn", "PSN") },
  },
  [PROBE] = { { 4, 2, F.uint16("mrc.probe.id", "Probe") } },
}
local TELEMETRY = {
  { 0, 1, F.bool("sluice_int.echo", "On its way back", 8, nil, 0x01) },
  { 1, 1, F.uint8("sluice_int.hops", "Hops") },
}
local TAG = {
  { 3, 3, F.uint24("sluice_int.qp", "Sender's queue pair", base.HEX) },
  { 6, 16, F.bytes("sluice_int.tag", "Controller's tag") },
}
local CREDIT = {
  { 5, 1, F.bool("sluice_credit.ask", "Wants an answer", 8, nil, 0x80) },
  { 5, 1, F.uint8("sluice_credit.lane", "Virtual lane", base.DEC, nil, 0x07) },
  { 6, 4, F.uint32("sluice_credit.sent", "Blocks sent (FCTBS)") },
  { 10, 4, F.uint32("sluice_credit.limit", "Credit limit (FCCL)") },
}
local HOP = {
  rate = F.double("sluice_int.rate", "Rate (Gb/s)"),
  clock = F.uint32("sluice_int.clock", "Clock (wraps)"),
  sent = F.uint32("sluice_int.sent", "Sent (wraps)"),
  queued = F.uint32("sluice_int.queued", "Queued (B)"),
}

local function fields_of(...)
  local fields = {}
  for _, rows in ipairs({ ... }) do
    for _, row in ipairs(rows) do fields[#fields + 1] = row[3] end
  end
  return fields
end
credit.fields = fields_of(CREDIT)
cnp.fields = fields_of(CNP_FIELDS)
mrc.fields = fields_of(BTH, WRITE, ENDS, EXTENSIONS[ACKNOWLEDGE], EXTENSIONS[SACK], EXTENSIONS[NACK], EXTENSIONS[PROBE])
telemetry.fields = { TELEMETRY[1][3], TELEMETRY[2][3], TAG[1][3], TAG[2][3], HOP.rate, HOP.clock, HOP.sent, HOP.queued }

local infiniband = DissectorTable.get("udp.port"):get_dissector(ROCE_PORT)

function mrc.dissector(buffer, info, tree)
  local opcode = buffer:len() >= BTH_SIZE and buffer(0, 1):uint()
  if not MRC_OPCODES[opcode] then
    infiniband:call(buffer, info, tree)
    if opcode == CNP then
      add_fields(tree:add(cnp, buffer()), buffer, 0, CNP_FIELDS)
      info.cols.protocol = "CNP"
      info.cols.info = string.format("Congestion notification, QP=0x%06x", buffer(5, 3):uint())
    elseif opcode == NOTICE then
      info.cols.info = string.format("Notice to an algorithm, QP=0x%06x", buffer(5, 3):uint())
    end
    return buffer:len()
  end
  local node = tree:add(mrc, buffer())
  add_fields(node, buffer, 0, BTH)
  add_fields(node, buffer, BTH_SIZE, EXTENSIONS[opcode] or WRITE)
  if opcode >= SACK then add_fields(node, buffer, BTH_SIZE, ENDS) end
  info.cols.protocol = "MRC"
  info.cols.info = string.format("%s, QP=0x%06x PSN=%d", MRC_OPCODES[opcode], buffer(5, 3):uint(), buffer(9, 3):uint())
  return buffer:len()
end

function telemetry.dissector(buffer, info, tree)
  if buffer:len() == 0 then return 0 end
  local flags = buffer(0, 1)
  local room = flags:bitfield(5, 1) == 1 and 0 or USUAL_HOPS + flags:bitfield(0, 5)
  local records_at = 2 + TAG_SIZE * flags:bitfield(6, 1)
  local size = records_at + 8 * room + 2
  if buffer:len() < size then return 0 end
  local node = tree:add(telemetry, buffer(0, size))
  add_fields(node, buffer, 0, TELEMETRY)
  if records_at > 2 then add_fields(node, buffer, 0, TAG) end
  for hop = 0, math.min(buffer(1, 1):uint(), room) - 1 do
    local record = buffer(records_at + 8 * hop, 8)
    local item = node:add(record, "Hop " .. hop)
    item:add(HOP.rate, record, record:bitfield(3, 7) * 10 ^ record:bitfield(0, 3) / 1000)
    item:add(HOP.clock, record, record:bitfield(10, 22))
    item:add(HOP.sent, record, record:bitfield(32, 18))
    item:add(HOP.queued, record, record:bitfield(50, 14) * 256)
  end
  DissectorTable.get("ethertype"):try(buffer(size - 2, 2):uint(), buffer(size):tvb(), info, tree)
  return buffer:len()
end

local mac_control = DissectorTable.get("ethertype"):get_dissector(MAC_CONTROL_TYPE)

function credit.dissector(buffer, info, tree)
  if buffer:len() < 14 or buffer(0, 5):bytes():tohex() ~= "FFFE025350" then return mac_control:call(buffer, info, tree) end
  add_fields(tree:add(credit, buffer()), buffer, 0, CREDIT)
  info.cols.protocol = "Credit"
  info.cols.info = string.format("Lane %d, limit %.0f", buffer(5, 1):uint() % 8, buffer(10, 4):uint())
  return buffer:len()
end

DissectorTable.get("ethertype"):add(MAC_CONTROL_TYPE, credit)
DissectorTable.get("udp.port"):add(ROCE_PORT, mrc)
DissectorTable.get("ethertype"):add(TELEMETRY_TYPE, telemetry)
