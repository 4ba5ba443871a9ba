ENTRY(start)

PHDRS
{
  code PT_LOAD;
  data PT_LOAD;
  note PT_NOTE;
}

SECTIONS
{
  . = 1M;
  .note : { KEEP(*(.note.boot)) } :code :note
  .text : { *(.text .text.*) } :code
  .rodata : { *(.rodata .rodata.*) }
  .data ALIGN(4K) : { *(.data .data.* .got) } :data
  .bss : { *(.bss .bss.*) }
  /DISCARD/ : { *(.eh_frame .eh_frame_hdr) }
}
