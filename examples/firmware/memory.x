/* The board has more of both. These sizes are those of a small device. */
MEMORY
{
  FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 256K
  RAM (w)    : ORIGIN = 0x40000000, LENGTH = 128K
}
