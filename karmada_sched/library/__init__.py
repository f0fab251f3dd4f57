"""The library interface: inputs of any form in, decisions and estimates out."""
