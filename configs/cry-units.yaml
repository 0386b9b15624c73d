# The region level, with the 13 cry-unit labels of the self-supervised paper.
level: region
classes: [EXP, EXPN, INS, INSV, EXP2, INS2, PSEUDOCRY, Speech, Background, Noisy cry, Noisy pseudo-cry, Noise, BIP]
descriptions:
  EXP: crying, breathing out, with voice
  EXPN: crying, breathing out, without voice
  INS: crying, breathing in, without voice
  INSV: crying, breathing in, with voice
  EXP2: fussing short of a cry, breathing out, with voice
  INS2: fussing short of a cry, breathing in, with voice
  PSEUDOCRY: any other sound that the infant makes
  Speech: someone talking
  Background: near silence
  Noisy cry: a cry with another sound over it
  Noisy pseudo-cry: fussing with another sound over it
  Noise: any other sound
  BIP: a medical device beeping
selection: {batch: 10}
