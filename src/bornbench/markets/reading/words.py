"""What headers and dates call things, in the languages of the common vendors."""

# ruff: noqa: RUF001

import enum
import functools
import re
import unicodedata
from typing import NamedTuple


@functools.lru_cache(maxsize=4096)
def fold(text: str) -> str:
    """Text without case, accents or outer punctuation.

    >>> fold(" <Último> ")
    'ultimo'
    """
    plain = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return " ".join(plain.casefold().split()).strip(" <>.:*\"'")


def tidy(text: str) -> str:
    """A name with one spelling for each accent and single spaces."""
    return " ".join(unicodedata.normalize("NFKC", text).replace("\ufeff", "").split())


def answers_to(name: object, wanted: str) -> bool:
    """A series is known by its name in any case, and by the code that ends a long description."""
    whole = fold(str(name))
    return fold(wanted) in (whole, *whole.split()[3:][-1:]) and wanted != "*"


def _words(text: str) -> tuple[str, ...]:
    return tuple(fold(text).split())


class Role(enum.IntEnum):
    """What a column holds. Of one series' columns, that with the lowest role is its price."""

    ADJUSTED = 0
    CLOSE = 1
    SETTLED = 2
    LAST = 3
    PRICE = 4
    VALUE = 5  # A word for the price that may also name a series: value, rate or mid.
    UNKNOWN = 6
    SIDE = 7  # A price, but not the day's: open, bid or ask.
    EXTREME = 8  # High and low, which portfolios are called too.
    CHANGE = 9
    OTHER = 10
    SIZE = 11


# A header of several words has the first of these roles that any of its words has.
_ROLE_WORDS = {
    Role.EXTREME: """high low max máximo máxima massimo haut hoch höchst tageshoch hoog najwyższy
        yüksek ylin макс 最高 最高价 高値 고가 min mínimo mínima minimo bas tief tiefst tagestief
        laag najniższy düşük alin мин 最低 最低价 安値 저가""",
    Role.SIZE: """volume volumen volumi umsatz wolumen hacim vaihto объём 成交量 成交额 出来高
        거래량 turnover tickvol qty quantity trades outstanding marketcap assets""",
    Role.CHANGE: """% change chg pct percent return returns ret var variation variación variação
        variazione veränderung diff zmiana fark изм 涨跌幅 前日比""",
    Role.OTHER: """vol stück stücke shares oi openint dividend dividends div split splits factor
        coefficient gains prev previous vortag spread count year quarter month day week weekday
        unadj unadjusted retx shrout cfacpr decimals multiplier mult ignore""",
    Role.SIDE: """open opening bid ask offer average avg vwap apertura abertura ouverture ouv avaus
        eröffnung eröffn erster otwarcie açılış откр 开盘 开盘价 始値 시가 geld brief compra venda
        venta bidlo askhi openprc""",
    Role.ADJUSTED: """adj adjusted adjclose adjustedclose closeadj ajustado ajustada ajusté ajustée
        bereinigt bereinigter aggiustata rettificata 調整後終値""",
    Role.CLOSE: """close closing closeprice cierre fechamento fecho clôture fermeture schluss
        schlusskurs chiusura slot slotkoers zamknięcie kapanış stängning slutkurs закрытие закр 收盘
        päätös 收盘价 收盤 收盤價 終値 종가""",
    Role.SETTLED: "settle settlement",
    Role.LAST: "last ltp último dernier zuletzt letzter laatste ostatnio senaste şimdi terakhir",
    Role.PRICE: """price prc nav precio preço prezzo prix preis prijs kurs koers cours cena
        cotação fiyat цена курс""",
    Role.VALUE: "value rate mid valor valeur wert",
}
_ROLES = {word: role for role, words in _ROLE_WORDS.items() for word in _words(words)}
_FILLERS = _words("px daily traded trade total net stock capital market of de du di plus tick")
_FILLERS += _words("amount ratio ex unit")
_RESPELLINGS = {
    r"^\d+[a-z]?\. |(?<=[a-z])\.\d\d?$": "",  # Numbering, as in "4. close" and "Close.1".
    r"(market|mkt)[ _]?cap": "marketcap",
    r"obs[ _]?value": "price",
    r"\bno[nt][ _-]adj": "unadj",
    r"\b(total|net|gross) return": "index",  # Beside a price index, it is another series.
    r"52[ -]?w(ee)?k?\b( [hl]$)?": "prev",
    r"\bopen[ _]int(erest)?": "openint",
    r"(split|div)\w*[ _-](?=adj)": "",
}

_TICKER_WORDS = _words(
    """ticker tickers symbol symbols tic sym ric isin permno cusip sedol instrument security pair
    stock asset code id series currency coin name company símbolo symbole ativo activo titre 代码"""
)
SURE_TICKER = _TICKER_WORDS.index("pair")
_DATE_WORDS = _words(
    """date dates datetime timestamp time day month period unix epoch ts dt datum fecha data dato
    tarih tanggal zeit tag jour día дата 日期 日付 날짜 일자"""
)
_DATE_PARTS = {
    "year": _words("year yr yyyy jahr année año ano anno 年"),
    "month": _words("month mo mm monat mois mes mese 月"),
    "day": _words("day dd tag jour día giorno 日"),
}

_MONTH_NAMES = (
    "january januar jänner janvier enero janeiro gennaio januari styczeń stycznia ocak января",
    "february februar février febrero fevereiro febbraio februari luty lutego şubat февраля",
    "march märz maerz mrz mars marzo março maart mrt marts marzec marca mart марта",
    "april avril abril aprile kwiecień kwietnia nisan апреля",
    "may mai mayo maio maggio mei maj maja mayıs мая май",
    "june juni juin junio junho giugno czerwiec czerwca haziran июня",
    "july juli juillet julio julho luglio lipiec lipca temmuz июля",
    "august août agosto augustus augusti sierpień sierpnia ağustos августа",
    "september septembre septiembre setiembre setembro settembre wrzesień września eylül сентября",
    "october oktober octobre octubre outubro ottobre październik października ekim октября",
    "november novembre noviembre novembro listopad listopada kasım ноября",
    "december dezember décembre diciembre dezembro dicembre grudzień grudnia aralık декабря",
)
_WEEKDAYS = _words(
    """monday tuesday wednesday thursday friday saturday sunday montag dienstag mittwoch donnerstag
    freitag samstag sonntag lundi mardi mercredi jeudi vendredi samedi dimanche lunes martes
    miércoles jueves viernes sábado domingo lunedì martedì mercoledì giovedì venerdì sabato domenica
    segunda terça quarta quinta sexta feira maandag dinsdag woensdag donderdag vrijdag"""
)
_DATE_FILLERS = _words("de del of st nd rd th er m r г 年 月 日 년 월 일")

# A run of letters, ending where camelCase starts another.
WORD = re.compile(r"[^\W\d_](?:(?!(?<=[a-z])[A-Z])[^\W\d_])*|%")


@functools.lru_cache(maxsize=1024)
def month_number(word: str) -> int | None:
    """The month that a name or an abbreviation stands for."""
    start = fold(word)
    fits = [any(name.startswith(start) for name in _words(names)) for names in _MONTH_NAMES]
    return fits.index(True) + 1 if len(start) >= 3 and sum(fits) == 1 else None


def is_date_filler(word: str) -> bool:
    start = fold(word)
    return start in _DATE_FILLERS or (
        len(start) > 1 and any(w.startswith(start) for w in _WEEKDAYS)
    )


def names_dates(header: str) -> bool:
    words = WORD.findall(header)
    return any(fold(word) in _DATE_WORDS for word in (words if len(words) < 3 else words[-1:]))


def date_part(header: str) -> str | None:
    """Whether a header says "year", "month" or "day", and nothing else."""
    return next((part for part, words in _DATE_PARTS.items() if fold(header) in words), None)


def ticker_rank(header: str) -> int | None:
    """How surely a header names a column of tickers: 0 is surest, and None is not at all."""
    words = [fold(word) for word in WORD.findall(header)]
    ranks = [_TICKER_WORDS.index(word) for word in words if word in _TICKER_WORDS]
    named = len(ranks) == len(words) or words[-1] in ("ticker", "symbol", "code", "id")
    return min(ranks) if ranks and named else None


class Heading(NamedTuple):
    role: Role
    label: str  # What is left of the header without the words for its role.


@functools.lru_cache(maxsize=4096)
def heading(header: str) -> Heading:
    """Split a header into what the column holds and whose it is.

    >>> [(h.role.name, h.label) for h in map(heading, ["5. adjusted close", "LOW.Open", "Gold"])]
    [('ADJUSTED', ''), ('SIDE', 'LOW'), ('UNKNOWN', 'Gold')]
    """
    text = header
    for pattern, plainer in _RESPELLINGS.items():
        text = re.sub(pattern, plainer, text, flags=re.IGNORECASE)
    if joined := re.fullmatch(r"(LOW|OPEN)[_. ](OPEN|HIGH|LOW|(ADJ.?)?CLOSE)", text):
        return Heading(heading(joined[2]).role, joined[1])  # Both are tickers too.
    words = WORD.findall(text)
    if len(words) > 5 and fold(words[0]) in _ROLES:
        return heading(" ".join(words[:2]))  # As in "Close price adjusted for splits".
    # Among lower-case words, one in capitals is a ticker.
    plain = [word for word in words if not word.isupper() or text.isupper()]
    roles = {_ROLES[fold(word)] for word in plain if fold(word) in _ROLES}
    if not roles:
        return Heading(Role.UNKNOWN, header)
    role = next(role for role in _ROLE_WORDS if role in roles)
    known = {word for word in plain if fold(word) in _ROLES or fold(word) in _FILLERS}
    label = WORD.sub(lambda word: "" if word[0] in known else word[0], text)
    return Heading(role, tidy(re.sub(r"^[^\w^]+|[\W_]+$|^_+", "", label)))


def fields_and_owners(one: list[str], other: list[str]) -> list[tuple[str, str]]:
    """Two header rows may share the work: one says Close or Open, and the other whose."""
    roles = [[role for role, label in map(heading, row) if not label] for row in (one, other)]
    known = [(min(bare, default=Role.SIZE) <= Role.LAST, len(bare)) for bare in roles]
    rows = (one, other) if known[0] >= known[1] else (other, one)
    # A column with one name alone, such as that of the dates, has no owner.
    return [(field or owner, field and owner) for field, owner in zip(*rows, strict=True)]
