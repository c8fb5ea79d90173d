"""Units: beside a number, like `21.5 °C`, in a column's name, or in a row of their own."""

import re

from pipeline.records import About

_UNIT = (
    r"[°º] ?[CF]?|[℃℉]|%(?:RH)?|[kM]?(?:Wh|VA|var)|[kMm]W|m[VA]|[hk]?Pa|m?bar|psi|inHg|mmHg|pp[mb]|lx|lux"
    r"|k?Hz|dB[Am]?|[µμu]g/m[³3]|m[³3](?:/h)?|[lL]/(?:min|h)|mm(?:/h)?|cm|m/s|km/h|mph|kg|W/m[²2]|deg ?[CF]"
    r"|[Tt]herms?|[Cc][Cc][Ff]|gal|[GM]J"
)
# Such a unit needs a space or a bracket before it, so that room 2A keeps its name.
_LETTER = r"[WVAKCFlLm]"
_QUANTITY = re.compile(rf"\s*+([+−-]?[0-9][0-9.,]*+)\s?({_UNIT}|(?<=\s){_LETTER})\s*+")
_CURRENCY = (
    r"(?:US|AU?|CA?|NZ|R|S|HK|MX|NT)?\$|[¢-¥฿\u20a0-\u20c0]|EUR|USD|GBP|CHF|[SND][EOK]K|CAD|AUD|NZD|PLN|CZK|HUF"
    r"|RON|ZAR|BRL|MXN|INR|JPY|CNY|SGD|ILS|TRY|[Kk]r\.?|Fr\.|Rs\.?|zł|Kč|Ft|lei|円|元"
)
# A letter alone is money only beside a fraction, since R1 is a relay and 1080p a screen.
_BEFORE = rf"{_CURRENCY}|RM?(?= ?[0-9]+[.,][0-9]{{2}})"
_AFTER = (
    rf"(?:{_CURRENCY}|[Cc](?:t|ents?)|Rp\.?|[öø]re|(?<=[.,][0-9]{{2}})p|[pc](?=/))(?:/(?:[kM]Wh|m[³3]|day))?"
)
_AMOUNT = r"[0-9.][0-9.,'’ \u00a0\u202f]*"
# Accountants put what is negative in brackets.
_MONEY = re.compile(
    rf"\s*+(?P<sign>[−(-]?)(?:(?P<before>{_BEFORE})\s*+(?P<inner>[−(-]?))?(?P<amount>{_AMOUNT})"
    rf"(?(before)|(?P<after>{_AFTER}))\)?\s*+"
)
# `Heater (A)` and `flat_c` may be a phase and a flat, but few things are called W.
_IN_NAME = re.compile(
    rf"(?:[ _,(\[]++|(?=[°%℃℉]))({_UNIT}|kwh|wh|kw|hpa|(?<=[(\[])[WV]|(?<=\[){_LETTER}"
    r"|(?<=[cC]urrent \()A)(?:[)\]]|$|(?= ?\())"
)
_SPELLED = {"kwh": "kWh", "wh": "Wh", "kw": "kW", "hpa": "hPa"}
ALONE = re.compile(rf"[\[(].*[\])]|[^ (]{{0,3}}[°%µ³][^ )]{{0,4}}|-|{_UNIT}|[WVA]|UTC")


def split_unit(cell: str) -> tuple[str, str | None]:
    """
    >>> [split_unit(cell) for cell in ("21,5 °C", "2 A", "2A", "($0.33)", "0,33 €")]
    [('21,5', '°C'), ('2', 'A'), ('2A', None), ('-0.33', '$'), ('0,33', '€')]
    """
    if not cell.strip("0123456789.,-"):  # most cells, which the patterns are slow to refuse
        return cell, None
    if money := _MONEY.fullmatch(cell):
        sign = "-" if money["sign"] or money["inner"] else ""
        return sign + money["amount"].rstrip(), money["before"] or money["after"]
    return (parts[1], parts[2]) if (parts := _QUANTITY.fullmatch(cell)) else (cell, None)


def about_column(name: str, stated: str | None) -> About | None:
    """`stated` is the unit in the row below the name, or in the cells.

    >>> about_column("Active energy Wh (A)", None)
    About(label='Active energy (A)', unit='Wh')
    """
    if stated := (stated or "").strip("[]() -"):
        return About(unit=stated)
    if found := _IN_NAME.search(name):
        label = name[: found.start()] + name[found.end() :]
        return About(label=label.strip() or None, unit=_SPELLED.get(found[1], found[1]))
    return None
